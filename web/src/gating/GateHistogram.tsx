import { type PointerEvent, useId } from "react";
import type { Schemas } from "../api/client";
import { clamp, fractionOf, roundValueAt } from "../plots/axis";
import { outline, peakOf } from "../plots/outline";
import { Ticks } from "../plots/Ticks";
import { SELECTED } from "../shared/palettes";
import { pointOf } from "../shared/SelectionSurface";

interface Props {
  histogram: Schemas["GateHistogram"];
  name: string;
  threshold: number;
  width: number;
  height: number;
  onDrag: (threshold: number) => void;
  onDrop: (threshold: number) => void;
}

const INSET = 14;
const [HEAD, FOOT] = [16, 28];

export function GateHistogram({
  histogram: { axis, counts, proposed },
  name,
  threshold,
  width,
  height,
  onDrag,
  onDrop,
}: Props) {
  const [length, rise, clip] = [width - 2 * INSET, height - HEAD - FOOT, useId()];
  const xOf = (value: number) => clamp(fractionOf(axis, value)) * length;
  const shape = outline(counts, peakOf(counts), length, rise);
  const whileHeld = (act: (value: number) => void) => (event: PointerEvent) => {
    if (!event.currentTarget.hasPointerCapture(event.pointerId)) return;
    act(roundValueAt(axis, clamp((pointOf(event)[0] - INSET) / length)));
  };
  return (
    <div
      className="gate-histogram"
      role="slider"
      tabIndex={0}
      aria-label="Threshold"
      aria-valuenow={threshold}
      onPointerDown={(event) => event.button === 0 && event.currentTarget.setPointerCapture(event.pointerId)}
      onPointerMove={whileHeld(onDrag)}
      onPointerUp={whileHeld(onDrop)}
    >
      <svg aria-hidden width={width} height={height}>
        <g transform={`translate(${INSET} ${HEAD})`}>
          <clipPath id={clip}>
            <rect x={xOf(threshold)} width={length} height={rise} />
          </clipPath>
          <path d={shape} fill="#566176" />
          <path d={shape} fill={SELECTED} clipPath={`url(#${clip})`} />
          <Ticks axis={axis} length={length} y={rise} />
          <text x={length / 2} y={rise + 26} textAnchor="middle" fontSize={10} fill="#98a1b0">
            Cells by their {name}
          </text>
          <path d={`M${xOf(proposed)} 0V${rise}`} stroke="#98a1b0" strokeDasharray="2 4" />
          <g transform={`translate(${xOf(threshold)})`} fill="white">
            <rect x={-1} y={-8} width={2} height={rise + 8} />
            <rect x={-9} y={-14} width={18} height={12} rx={4} />
            <path d="M-2 -11v6m4 0v-6" stroke="#161a20" />
          </g>
        </g>
      </svg>
    </div>
  );
}
