import { SegmentedControl } from "@mantine/core";
import { setShow, useScope } from "../state/selection";
import type { Show } from "../state/view";

const CHOICES: { value: Show; label: string }[] = [
  { value: "everything", label: "All" },
  { value: "subset", label: "Subset" },
  { value: "selection", label: "Selection" },
];

/** Chooses which cells the view with this id shows. The view reads it with `useScope(id)`. */
export function ScopeSwitch({ id }: { id: string }) {
  const { show } = useScope(id);
  return (
    <SegmentedControl aria-label="Cells shown" data={CHOICES} value={show} onChange={(to) => setShow(id, to as Show)} />
  );
}
