import { Button, Popover, SegmentedControl, Stack, TextInput } from "@mantine/core";
import { notifications } from "@mantine/notifications";
import { useState } from "react";
import type { Schemas } from "../api/client";
import { finished } from "../api/jobs";
import { useNodes } from "../api/study";
import { colourBy } from "../labellings/actions";
import { ROOT, useView } from "../state/view";

interface Props {
  label: string;
  /** The name of what the model learned. */
  labels: string;
  disabled?: boolean;
  start: (body: Schemas["ApplyRequest"]) => Promise<{ data?: Schemas["JobStatus"] }>;
}

/** Makes a labelling of a model's predictions, for the active subset or the whole study. */
export function ApplyButton({ label, labels, disabled, start }: Props) {
  const node = useView((view) => view.node);
  const subset = useNodes().data?.nodes.find(({ id }) => id === node && id !== ROOT);
  const [name, setName] = useState<string | null>(null);
  const [reach, setReach] = useState("subset");
  const [busy, setBusy] = useState(false);

  async function apply() {
    setName(null);
    setBusy(true);
    const body = { name: name ?? "", node: reach === "subset" ? node : ROOT };
    const made = await finished<{ labelling: string; warnings: string[] }>(start(body));
    setBusy(false);
    if (!made) return;
    colourBy(made.labelling);
    for (const message of made.warnings) notifications.show({ message, color: "yellow", autoClose: false });
  }
  return (
    <Popover opened={name !== null} onDismiss={() => setName(null)} position="bottom-end" width={260} trapFocus>
      <Popover.Target>
        <Button flex="none" px={12} loading={busy} disabled={disabled} onClick={() => setName(`${labels} predicted`)}>
          {label}…
        </Button>
      </Popover.Target>
      <Popover.Dropdown p="xs">
        <Stack gap="xs">
          <TextInput
            label="Name of the new labelling"
            maxLength={180}
            value={name ?? ""}
            onChange={(event) => setName(event.target.value)}
            onKeyDown={(event) => event.key === "Enter" && name?.trim() && apply()}
          />
          {subset && (
            <SegmentedControl
              aria-label="Cells to classify"
              data={[
                { value: "subset", label: "Active subset" },
                { value: "study", label: "Whole study" },
              ]}
              value={reach}
              onChange={setReach}
            />
          )}
          <Button disabled={!name?.trim()} onClick={apply}>
            Classify {subset && reach === "subset" ? `“${subset.name}”` : "all cells"}
          </Button>
        </Stack>
      </Popover.Dropdown>
    </Popover>
  );
}
