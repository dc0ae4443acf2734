import type { Schemas } from "../api/client";

const SIDE = 100;
const QUARTERS = [0, 0.25, 0.5, 0.75, 1];

export function RocCurves({ classes, lit }: { classes: Schemas["ClassScore"][]; lit: string | null }) {
  return (
    <svg className="model-roc" viewBox="-16 -4 124 122" role="img" aria-label="ROC curves">
      {QUARTERS.map((share) => (
        <g key={share}>
          <path className="model-grid" d={`M0 ${SIDE * share}H${SIDE}M${SIDE * share} 0V${SIDE}`} />
          <text x={SIDE * share} y={SIDE + 7}>
            {share}
          </text>
          <text x={-6} y={SIDE * (1 - share) + 1.5}>
            {share}
          </text>
        </g>
      ))}
      <path className="model-grid" d={`M0 ${SIDE}L${SIDE} 0`} />
      <text x={SIDE / 2} y={SIDE + 15}>
        False positive rate
      </text>
      <text transform={`translate(-13.5 ${SIDE / 2}) rotate(-90)`}>True positive rate</text>
      {classes.map(({ name, colour, roc, auc }) => (
        <polyline
          key={name}
          points={roc.map(([x, y]) => `${SIDE * x},${SIDE * (1 - y)}`).join(" ")}
          stroke={colour}
          opacity={lit === null || lit === name ? 1 : 0.12}
        >
          <title>{`${name}: AUC ${auc.toFixed(3)}`}</title>
        </polyline>
      ))}
    </svg>
  );
}

export interface BarRow {
  name: string;
  value: number;
  interval?: [number, number];
}

/** A named bar for each row, from 0 to `most`. */
export function BarList({ label, rows, most = 1 }: { label: string; rows: BarRow[]; most?: number }) {
  const percent = (value: number) => `${(100 * value) / (most || 1)}%`;
  return (
    <ul className="model-bars" aria-label={label}>
      {rows.map(({ name, value, interval }) => (
        <li key={name} title={interval ? `${name}: ${interval.map((end) => end.toFixed(3)).join(" to ")}` : name}>
          <span>{name}</span>
          <div>
            <i style={{ width: percent(value) }} />
            {interval && <b style={{ left: percent(interval[0]), width: percent(interval[1] - interval[0]) }} />}
          </div>
          <span>{value.toFixed(3)}</span>
        </li>
      ))}
    </ul>
  );
}
