import { type PointerEvent, useState } from "react";
import type { Schemas } from "../api/client";
import { clamp } from "../plots/axis";
import { formatValue } from "../shared/format";
import { ramp } from "../shared/palettes";
import { pointOf } from "../shared/SelectionSurface";

type Well = Schemas["WellView"];
type Spot = { row: number; column: number };

const ROLE_SIGNS: Record<string, string> = { positive: "+", negative: "−", omitted: "×" };

const rowName = (row: number) => (row > 26 ? "A" : "") + String.fromCharCode(65 + ((row - 1) % 26));
const counting = (count: number, step: number) => Array.from({ length: count / step }, (_, place) => 1 + place * step);

interface Props {
  view: Schemas["PlateView"];
  open?: string;
  picked: string[];
  onOpen: (well: Well) => void;
  onPick: (wells: string[]) => void;
}

/** A click opens a well. A drag, a click on a row's or column's name, or a click with Shift picks wells to mark. */
export function PlateGrid({ view: { rows, columns, wells, low, high }, open, picked, onOpen, onPick }: Props) {
  const [pressed, setPressed] = useState<{ spot: Spot; before: string[] } | null>(null);
  const margin = columns / 18;
  const [width, height, step] = [columns + margin, rows + margin, columns > 24 ? 4 : columns > 12 ? 2 : 1];
  const chosen = new Set(picked);

  /** Row or column 0 is the margin, and stands for all. */
  function spotOf(event: PointerEvent): Spot {
    const scale = width / event.currentTarget.getBoundingClientRect().width;
    const [column = 0, row = 0] = pointOf(event).map((pixels) => Math.max(Math.floor(pixels * scale - margin) + 1, 0));
    return { row, column };
  }

  function follow(event: PointerEvent, done: boolean) {
    if (!pressed) return;
    const [from, to] = [pressed.spot, spotOf(event)];
    const spans = (axis: keyof Spot, well: Well) =>
      from[axis] === 0 || (well[axis] - from[axis]) * (well[axis] - to[axis]) <= 0;
    const within = wells.filter((well) => spans("row", well) && spans("column", well));
    if (done) setPressed(null);
    if (within.length > 1 || event.shiftKey)
      onPick([...new Set([...pressed.before, ...within.map(({ well }) => well)])]);
    else if (done && within[0]) onOpen(within[0]);
  }

  return (
    <svg
      className="plate-grid"
      aria-label="Plate"
      viewBox={`${-margin} ${-margin} ${width} ${height}`}
      onPointerDown={(event) => {
        event.currentTarget.setPointerCapture(event.pointerId);
        setPressed({ spot: spotOf(event), before: event.shiftKey ? picked : [] });
      }}
      onPointerMove={(event) => follow(event, false)}
      onPointerUp={(event) => follow(event, true)}
    >
      <g className="plate-names" fontSize={margin * 0.55}>
        {counting(columns, step).map((column) => (
          <text key={column} x={column - 0.5} y={-margin / 2}>
            {column}
          </text>
        ))}
        {counting(rows, step).map((row) => (
          <text key={rowName(row)} x={-margin / 2} y={row - 0.5}>
            {rowName(row)}
          </text>
        ))}
      </g>
      {wells.map((well) => {
        const share = well.value == null ? null : clamp((well.value - (low ?? 0)) / ((high ?? 0) - (low ?? 0) || 1));
        const ink = (share ?? 0) > 0.55 ? "black" : "white";
        return (
          <g key={well.well} transform={`translate(${well.column - 0.5} ${well.row - 0.5})`} data-well={well.well}>
            <title>
              {[`${well.well}: ${formatValue(well.value)}`, ...Object.values(well.about), well.flags]
                .filter(Boolean)
                .join("\n")}
            </title>
            <rect
              {...{ x: -0.45, y: -0.45, width: 0.9, height: 0.9, rx: 0.16 }}
              fill={share === null ? "var(--line)" : ramp(share)}
              data-open={well.well === open}
              data-picked={chosen.has(well.well)}
            />
            {well.role in ROLE_SIGNS && <text fill={ink}>{ROLE_SIGNS[well.role]}</text>}
            {well.hit && <circle r={0.13} fill={ink} />}
            {well.flags && <path d="M.1,-.45h.35v.35z" className="plate-flag" />}
          </g>
        );
      })}
    </svg>
  );
}
