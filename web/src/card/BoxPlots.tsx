import { scaleSqrt } from "d3-scale";
import type { Schemas } from "../api/client";
import { useColumns } from "../api/study";
import { formatValue } from "../shared/format";
import { CONTEXT } from "../shared/palettes";

type Box = NonNullable<Schemas["MarkerBoxes"]["own"]>;

interface Props {
  markers: Schemas["MarkerBoxes"][];
  colour: string;
  /** One cell is a point on its subset's boxes. */
  single: boolean;
  against: boolean;
}

export function BoxPlots({ markers, colour, single, against }: Props) {
  const channels = new Map(Object.entries(useColumns()?.channel_features ?? {}).map(([name, mean]) => [mean, name]));
  return (
    <div className="card-rows">
      {markers.map(({ feature, own, parent }) => {
        const ends = [...(own ?? []), ...(parent ?? [])];
        const x = scaleSqrt([Math.min(...ends), Math.max(...ends)], [3, 97]);
        const paired = against && !single;
        return (
          <div key={feature} className="card-row" data-feature={feature}>
            <span title={feature}>{channels.get(feature) ?? feature}</span>
            <svg height={20} width="100%" role="img">
              <title>{`${describe(own)}${against ? `, against ${describe(parent)}` : ""}`}</title>
              {against && parent && (
                <BoxMark box={parent} x={x} y={paired ? 15 : 10} size={paired ? 5 : 8} colour={CONTEXT} />
              )}
              {own && !single && <BoxMark box={own} x={x} y={paired ? 7 : 10} size={8} colour={colour} />}
              {own && single && <circle cx={`${x(own[2])}%`} cy={10} r={4.5} fill={colour} className="card-cut" />}
            </svg>
            <span data-testid="median">{formatValue(own?.[2])}</span>
          </div>
        );
      })}
    </div>
  );
}

function describe(box: Box | null): string {
  if (!box) return "no values";
  const [low, first, median, third, high] = box.map(formatValue);
  return low === high ? `${median}` : `median ${median} (quartiles ${first} to ${third})`;
}

interface MarkProps {
  box: Box;
  /** From a value to a percentage of the width. */
  x: (value: number) => number;
  y: number;
  size: number;
  colour: string;
}

function BoxMark({ box: [low, first, median, third, high], x, y, size, colour }: MarkProps) {
  const at = (value: number) => `${x(value)}%`;
  return (
    <>
      <line x1={at(low)} x2={at(high)} y1={y} y2={y} stroke={colour} />
      <rect x={at(first)} width={`${x(third) - x(first)}%`} y={y - size / 2} height={size} rx={1.5} fill={colour} />
      <line x1={at(median)} x2={at(median)} y1={y - size / 2} y2={y + size / 2} stroke="white" strokeWidth={1.5} />
    </>
  );
}
