import { useElementSize } from "@mantine/hooks";
import { scaleLinear } from "d3-scale";
import { schemeTableau10 } from "d3-scale-chromatic";
import { CONTEXT } from "../shared/palettes";
import { type Profiled, type Treatment, useOpen } from "./profiled";

const MARGIN = 20;
const MOST_DOTS = 2000;

/** The treatments on their first two principal components. Those that are not active are hollow. */
export function TreatmentMap({ profiled, shown }: { profiled: Profiled; shown: Treatment[] }) {
  const [, change] = useOpen();
  const { ref, width } = useElementSize();
  const { treatments, explained } = profiled;
  if (!explained.length) return null;

  const height = Math.min(0.6 * width, 320);
  const scale = (axis: "x" | "y", range: number[]) => {
    const places = treatments.map((each) => each[axis] ?? 0);
    return scaleLinear([places.reduce((a, b) => Math.min(a, b)), places.reduce((a, b) => Math.max(a, b))], range);
  };
  const [across, up] = [scale("x", [MARGIN + 8, width - 10]), scale("y", [height - MARGIN - 6, 10])];
  // The strongest come first, so theirs are the kinds that get a colour.
  const kinds = [...new Set(treatments.map(({ kind }) => kind))].filter((kind) => kind !== null);
  const colours = new Map(kinds.slice(0, 9).map((kind, index) => [kind, schemeTableau10[index]]));
  const [first, second] = explained.map((share, index) => `PC ${index + 1} (${(100 * share).toFixed(0)}%)`);
  const dots = shown.slice(0, MOST_DOTS).reverse();
  return (
    <figure className="profiles-map" ref={ref}>
      <svg width={width} height={height} role="img" aria-label="Map of the treatments">
        <text x={width / 2} y={height - 5}>
          {first}
        </text>
        <text transform={`translate(12 ${height / 2}) rotate(-90)`}>{second}</text>
        {dots.map(({ name, kind, active, x, y }) => (
          // biome-ignore lint/a11y/noStaticElementInteractions: the table below opens the same by keyboard.
          <circle
            key={name}
            cx={across(x ?? 0)}
            cy={up(y ?? 0)}
            r={dots.length > 200 ? 2.5 : 4.5}
            color={colours.get(kind ?? "") ?? CONTEXT}
            fillOpacity={active === false ? 0 : 0.85}
            onClick={() => change({ treatment: name })}
          >
            <title>{name}</title>
          </circle>
        ))}
      </svg>
      <figcaption>
        {[...colours].map(([kind, colour]) => (
          <span key={kind}>
            <i style={{ color: colour }}>●</i> {kind}
          </span>
        ))}
        {dots.some(({ active }) => active === false) && <span>○ not active</span>}
        {shown.length > MOST_DOTS && <span>The strongest {MOST_DOTS} are drawn</span>}
      </figcaption>
    </figure>
  );
}
