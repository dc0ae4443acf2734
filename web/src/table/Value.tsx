// biome-ignore-all lint/a11y: a part of the grid, which takes the focus and the keys.

import { Popover } from "@mantine/core";
import { Pencil } from "lucide-react";
import { type CSSProperties, useState } from "react";
import type { Schemas } from "../api/client";
import { bare, formatValue } from "../shared/format";
import type { Cell } from "../state/view";
import type { Column } from "./columns";
import { ClassEditor, ValueEditor } from "./Editors";

type Shown = number | string | null | undefined;

interface Props {
  column: Column;
  window: Schemas["ColumnWindow"];
  place: number;
  cell: Cell;
  selected: boolean;
  style: CSSProperties;
}

const text = (value: Shown) => (typeof value === "string" ? value : formatValue(value));

/** On a square-root scale, as a few bright cells would leave all other bars empty. */
function barWidth(value: number, [low, high]: [number, number]): string {
  const share = high > low ? (value - low) / (high - low) : 0;
  return `${100 * Math.sqrt(Math.min(Math.max(share, 0), 1))}%`;
}

/** One cell's value in one column. */
export function Value({ column, window, place, cell, selected, style }: Props) {
  // Holds the cell as it was when the editor opened, since someone else's edit may move the rows meanwhile.
  const [editing, setEditing] = useState<Cell | null>(null);
  const value = window.values[place];
  const original = window.originals?.[place];
  const colour = window.colours?.[place];
  const corrected = original !== undefined;
  const editable = column.kind === "feature" || column.kind === "labelling";
  const close = () => setEditing(null);
  const editor = { cell, name: column.name, original, onDone: close };
  return (
    <div
      className="grid-value"
      role="gridcell"
      data-column={column.name}
      data-kind={column.kind}
      data-corrected={corrected}
      title={corrected ? `${value ?? "–"}, corrected from ${original ?? "nothing"}` : `${value ?? ""}`}
      style={style}
      onDoubleClick={() => editable && setEditing(cell)}
    >
      {typeof value === "number" && window.extent && (
        <span className="grid-bar" style={{ width: barWidth(value, window.extent) }} />
      )}
      {colour && <span className="grid-dot" style={{ background: colour }} />}
      {corrected && original !== null && <s>{text(original)}</s>}
      <span className="grid-text">{text(value)}</span>
      {editable && (
        <button
          type="button"
          className="grid-edit"
          aria-label={`Correct ${bare(column.name)}`}
          onClick={() => setEditing(cell)}
        >
          <Pencil />
        </button>
      )}
      {editing?.label === cell.label && editing.image === cell.image && (
        <Popover opened onDismiss={close} position="top" trapFocus withArrow>
          <Popover.Target>
            <span className="grid-editing" />
          </Popover.Target>
          <Popover.Dropdown p="sm" w={280}>
            {column.kind === "feature" ? (
              <ValueEditor {...editor} value={value} />
            ) : (
              <ClassEditor {...editor} selected={selected} />
            )}
          </Popover.Dropdown>
        </Popover>
      )}
    </div>
  );
}
