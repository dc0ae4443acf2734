import { ColorSwatch } from "@mantine/core";
import { useColumns } from "../api/study";

/** The colours that a node or a class can be given. In a form, a swatch submits its own as `colour`. */
export function Swatches({ onPick }: { onPick?: (colour: string) => void }) {
  return useColumns()?.colours.map((colour) => (
    <ColorSwatch
      key={colour}
      component="button"
      name="colour"
      value={colour}
      aria-label={`Colour ${colour}`}
      color={colour}
      size={18}
      style={{ cursor: "pointer" }}
      onClick={() => onPick?.(colour)}
    />
  ));
}
