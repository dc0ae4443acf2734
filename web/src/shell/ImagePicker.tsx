import { Group, Select } from "@mantine/core";
import { useHotkeys } from "@mantine/hooks";
import { ChevronLeft, ChevronRight } from "lucide-react";
import { useImageName, useShortName, useStudy } from "../api/study";
import { IconButton } from "../shared/IconButton";
import { showImage } from "../state/camera";

/** A plate has thousands of fields; the rest are found by typing. */
const MOST_LISTED = 200;

export function ImagePicker() {
  const names = useStudy()?.images.map((image) => image.name) ?? [];
  const name = useImageName();
  const shortName = useShortName();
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
        limit={MOST_LISTED}
        data={names.map((value) => ({ value, label: shortName(value) }))}
        title={name}
        value={name}
        onFocus={(event) => event.target.select()}
        onChange={(chosen) => chosen && showImage(chosen)}
      />
      <IconButton icon={ChevronRight} label="Next image" shortcut="Page Down" onClick={() => step(1)} />
    </Group>
  );
}
