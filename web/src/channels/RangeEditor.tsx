import { RangeSlider } from "@mantine/core";
import type { Schemas } from "../api/client";

type Range = [number, number];

interface Props {
  name: string;
  contrast: Schemas["Contrast"];
  range: Range;
  colour: string;
  onChange: (range: Range) => void;
}

const STEPS = 1000;

/** A channel's histogram, with sliders for black and full colour. The axis is a square root, to spread dim values. */
export function RangeEditor({ name, contrast: { minimum, maximum, counts }, range, colour, onChange }: Props) {
  const span = maximum - minimum;
  const stepOf = (value: number) => Math.round(STEPS * Math.sqrt(Math.min(Math.max((value - minimum) / span, 0), 1)));
  const steps: Range = [stepOf(range[0]), stepOf(range[1])];
  const valueAt = (to: Range, end: 0 | 1) =>
    to[end] === steps[end] ? range[end] : Number((minimum + span * (to[end] / STEPS) ** 2).toPrecision(4));
  const tallest = Math.log1p(Math.max(...counts, 1));
  const bars = counts.map((count, bin) => `V${1 - Math.log1p(count) / tallest}H${bin + 1}`).join("");
  return (
    <div className="channel-range">
      <svg aria-hidden viewBox={`0 0 ${counts.length} 1`} preserveAspectRatio="none">
        <path d={`M0 1${bars}V1Z`} fill={colour} fillOpacity={0.4} />
      </svg>
      <RangeSlider
        thumbFromLabel={`${name} black`}
        thumbToLabel={`${name} full`}
        size={2}
        thumbSize={11}
        color={colour}
        label={null}
        max={STEPS}
        minRange={4}
        step={2}
        value={steps}
        onChange={(to) => onChange([valueAt(to, 0), valueAt(to, 1)])}
      />
    </div>
  );
}
