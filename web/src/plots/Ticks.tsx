import { type Axis, formatTick, ticks } from "./axis";

interface Props {
  axis: Axis;
  length: number;
  /** Where the axis starts: at its left end or, if `upright`, at its foot. */
  x?: number;
  y: number;
  upright?: boolean;
}

/** An axis's marks, in the feature's own units. */
export function Ticks({ axis, length, x = 0, y, upright }: Props) {
  return (
    <g className="ticks" transform={`translate(${x} ${y})`}>
      {ticks(axis, (upright ? 24 : 40) / length).map(({ value, fraction }) => (
        <g key={value} transform={upright ? `translate(0 ${-fraction * length})` : `translate(${fraction * length})`}>
          <path d={upright ? "M0 0h-3" : "M0 0v3"} />
          <text x={upright ? -5 : 0} y={upright ? 3 : 11} textAnchor={upright ? "end" : "middle"}>
            {formatTick(value)}
          </text>
        </g>
      ))}
    </g>
  );
}
