import { scaleLinear } from "d3-scale";
import { formatValue } from "../shared/format";

export interface KScore {
  k: number;
  silhouette: number | null;
  bic: number | null;
}

interface Props {
  scores: KScore[];
  k: number;
  onPick: (k: number) => void;
}

const CURVES = [
  { key: "silhouette", title: "Silhouette", best: Math.max, word: "highest" },
  { key: "bic", title: "BIC", best: Math.min, word: "lowest" },
] as const;
const HEIGHT = 76;

/** Both scores against k. A click on a point takes its k. */
export function ScanCurves({ scores, k, onPick }: Props) {
  const x = (index: number) => `${(100 * (index + 0.5)) / scores.length}%`;
  return (
    <div className="scan">
      {CURVES.map(({ key, title, best, word }) => {
        const values = scores.flatMap((score) => score[key] ?? []);
        if (values.length === 0) return null;
        const y = scaleLinear([Math.min(...values), Math.max(...values)], [HEIGHT - 22, 6]);
        const heights = scores.map(({ [key]: value }) => (value === null ? undefined : y(value)));
        return (
          <figure key={key} aria-label={title}>
            <figcaption>
              {title} <span>{`${word} at ${scores.find((score) => score[key] === best(...values))?.k}`}</span>
              <br />
              <span>{`${formatValue(Math.min(...values))} to ${formatValue(Math.max(...values))}, by k`}</span>
            </figcaption>
            <div>
              <svg height={HEIGHT} width="100%" role="presentation">
                {scores.map((score, at) => (
                  <g key={score.k}>
                    {heights[at] && heights[at + 1] && (
                      <line x1={x(at)} y1={heights[at]} x2={x(at + 1)} y2={heights[at + 1]} />
                    )}
                    {heights[at] && <circle cx={x(at)} cy={heights[at]} r={score.k === k ? 4 : 2.5} />}
                  </g>
                ))}
              </svg>
              {scores.map((score) => (
                <button
                  key={score.k}
                  type="button"
                  title={`${title} ${formatValue(score[key])}`}
                  aria-pressed={score.k === k}
                  onClick={() => onPick(score.k)}
                >
                  {score.k}
                </button>
              ))}
            </div>
          </figure>
        );
      })}
    </div>
  );
}
