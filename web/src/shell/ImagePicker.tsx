import { Group, Select } from "@mantine/core";
import { useHotkeys } from "@mantine/hooks";
import { ChevronLeft, ChevronRight } from "lucide-react";
import { useMemo, useState } from "react";
import { useImageName, useImages, useShortName } from "../api/study";
import { IconButton } from "../shared/IconButton";
import { showImage } from "../state/camera";

/** A plate has thousands of fields; the rest are found by typing. */
const MOST_LISTED = 200;

const NONE: string[] = [];

/** The first names that hold the typed text or, before any is typed, those around the present image. */
function listed(names: string[], present: string, typed: string, shortName: (name: string) => string): string[] {
  if (names.length <= MOST_LISTED) return names;
  if (typed === "" || typed === shortName(present)) {
    const start = Math.max(0, Math.min(names.indexOf(present) - MOST_LISTED / 2, names.length - MOST_LISTED));
    return names.slice(start, start + MOST_LISTED);
  }
  const [wanted, found] = [typed.trim().toLowerCase(), new Set([present])];
  for (const name of names) {
    if (shortName(name).toLowerCase().includes(wanted) && found.add(name).size > MOST_LISTED) break;
  }
  return [...found];
}

export function ImagePicker() {
  const names = useImages()?.name ?? NONE;
  const name = useImageName();
  const shortName = useShortName();
  const [typed, setTyped] = useState("");
  const options = useMemo(
    () => listed(names, name ?? "", typed, shortName).map((value) => ({ value, label: shortName(value) })),
    [names, name, typed, shortName],
  );
  const step = (by: number) => {
    const next = names.at((names.indexOf(name ?? "") + by) % names.length);
    if (next && next !== name) showImage(next);
  };
  useHotkeys([
    ["PageUp", () => step(-1)],
    ["PageDown", () => step(1)],
  ]);
  if (names.length < 2) return null;
  return (
    <Group gap={0} wrap="nowrap">
      <IconButton icon={ChevronLeft} label="Previous image" shortcut="Page Up" onClick={() => step(-1)} />
      <Select
        aria-label="Image"
        searchable
        w={120}
        comboboxProps={{ width: 300, position: "bottom-start" }}
        data={options}
        onSearchChange={setTyped}
        title={name}
        value={name}
        onFocus={(event) => event.target.select()}
        onChange={(chosen) => chosen && showImage(chosen)}
      />
      <IconButton icon={ChevronRight} label="Next image" shortcut="Page Down" onClick={() => step(1)} />
    </Group>
  );
}
