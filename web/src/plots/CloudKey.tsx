import { Select } from "@mantine/core";
import { counted, formatValue } from "../shared/format";
import { ramp } from "../shared/palettes";
import { modeOf } from "../shared/SelectionSurface";
import { select } from "../state/selection";
import { type Colouring, setView, useView } from "../state/view";
import { valueAt } from "./axis";
import type { Clouds } from "./clouds";
import { useFeatures } from "./features";

const GRADIENT = `linear-gradient(to right, ${[0, 0.25, 0.5, 0.75, 1].map(ramp).join()})`;
const MOST_CLASSES = 40;

/** Chooses the colouring, which the image shares, and says what the points and colours stand for. */
export function CloudKey({ id, clouds: { shown, colouredBy }, says }: { id: string; clouds: Clouds; says: string }) {
  const colouring = useView((view) => view.colouring);
  const { labellings, choices } = useFeatures();
  const option = (label: string, to: Colouring) => ({ label, value: JSON.stringify(to) });
  const options = [
    option("Colour: selection", { by: "selection" }),
    {
      group: "Class",
      items: labellings.map((column) => option(column.replace(/^Metadata_/, ""), { by: "class", column })),
    },
    { group: "Feature", items: choices.map(({ label, value }) => option(label, { by: "feature", column: value })) },
  ];
  const present = new Set(shown.codes);
  const classes = shown.classes.filter((_, code) => present.has(code));
  const axis = shown.axes.at(-1);
  return (
    <div className="plot-key">
      <Select
        aria-label="Colour points by"
        w={150}
        data={options}
        value={JSON.stringify(
          "column" in colouring ? { by: colouring.by, column: colouring.column } : { by: "selection" },
        )}
        onChange={(value) => value && setView({ colouring: JSON.parse(value) })}
        comboboxProps={{ width: 260, position: "top-start" }}
        limit={200}
        searchable
      />
      {colouredBy === "feature" && axis && (
        <span>
          {formatValue(valueAt(axis, 0))}
          <i style={{ width: 60, background: GRADIENT }} />
          {formatValue(valueAt(axis, 1))}
        </span>
      )}
      {colouring.by === "class" &&
        classes.slice(0, MOST_CLASSES).map(({ name, colour }) => (
          <button
            type="button"
            key={`${name} ${colour}`}
            title="Select this class"
            onClick={(event) =>
              select({ kind: "class", labelling: colouring.column, classes: [name] }, modeOf(event), id)
            }
          >
            <i style={{ background: colour }} />
            {name}
          </button>
        ))}
      {classes.length > MOST_CLASSES && <span>and {classes.length - MOST_CLASSES} more</span>}
      {shown.labels.length < shown.count && (
        <span title="A shape selects from all cells, drawn or not.">{counted(shown.labels.length, "cell")} drawn</span>
      )}
      <span>{says}</span>
    </div>
  );
}
