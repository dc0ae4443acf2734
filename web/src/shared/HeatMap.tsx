import { interpolateRdBu } from "d3-scale-chromatic";
import type { ReactNode } from "react";
import { formatValue } from "./format";
import { ramp } from "./palettes";
import "./heatMap.css";

interface Props {
  label: string;
  rows: string[];
  columns: string[];
  values: (number | null)[][];
  /** What the colours stand for, in the legend. */
  unit: string;
  /** White at zero, red above it and blue below. */
  centred?: boolean;
  /** The value of the fullest colour. By default the largest. */
  reach?: number;
  /** In place of the rows' names. */
  headings?: ReactNode[];
  /** In place of the values, in squares and their tooltips. */
  texts?: string[][];
  onPick?: (row: number, column: number) => void;
}

const MOST_WRITTEN = 10;

/** A table of coloured squares with named rows and columns. A missing value has no colour. */
export function HeatMap({ label, rows, columns, values, unit, centred, reach: given, headings, texts, onPick }: Props) {
  const reach = given ?? (Math.max(...values.flat().map((value) => Math.abs(value ?? 0))) || 1);
  const style = (share: number) =>
    centred
      ? { background: interpolateRdBu(0.5 - share / 2), color: Math.abs(share) > 0.6 ? "white" : "black" }
      : { background: ramp(share), color: share < 0.6 ? "white" : "black" };
  const stops = (centred ? [-1, -0.5, 0, 0.5, 1] : [0, 0.25, 0.5, 0.75, 1]).map((share) => style(share).background);
  return (
    <table className="heat-map" aria-label={label} data-short={columns.every((name) => name.length <= 2)}>
      <caption>
        {unit}: {formatValue(centred ? -reach : 0)}
        <i style={{ background: `linear-gradient(to right, ${stops.join()})` }} />
        {formatValue(reach)}
      </caption>
      <thead>
        <tr>
          <td />
          {columns.map((name) => (
            <th key={name} scope="col" title={name}>
              <span>{name}</span>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((rowName, row) => (
          <tr key={rowName}>
            <th scope="row" title={rowName}>
              {headings?.[row] ?? rowName}
            </th>
            {columns.map((columnName, column) => {
              const value = values[row]?.[column] ?? null;
              const text = texts?.[row]?.[column];
              return (
                <td key={columnName}>
                  <button
                    type="button"
                    title={`${rowName}, ${columnName}: ${text ?? formatValue(value)}`}
                    style={value === null ? undefined : style(value / reach)}
                    disabled={!onPick}
                    onClick={() => onPick?.(row, column)}
                  >
                    {columns.length <= MOST_WRITTEN &&
                      (text ?? formatValue(value && Number(value.toFixed(reach > 1 ? 1 : 2)) + 0))}
                  </button>
                </td>
              );
            })}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
