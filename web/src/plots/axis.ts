/** Between a feature's own units, its scale, and the fraction of the way along an axis. */

import { scaleLinear } from "d3-scale";
import type { Schemas } from "../api/client";

export type Axis = Schemas["Axis"];
export type Scale = Axis["scale"];

/** The server gives places along an axis from 0 to this, and -1 for a missing value. */
export const STEPS = 1000;

type Mapping = (value: number) => number;

const mirrored = (mapping: Mapping) => (value: number) => Math.sign(value) * mapping(Math.abs(value));

const SCALES: Record<Scale, { forward: Mapping; inverse: Mapping }> = {
  linear: { forward: Number, inverse: Number },
  sqrt: { forward: mirrored(Math.sqrt), inverse: mirrored((value) => value ** 2) },
  log: { forward: mirrored(Math.log1p), inverse: mirrored(Math.expm1) },
};

export const SCALE_CHOICES = [
  { value: "", label: "Auto scale" },
  { value: "linear", label: "Linear" },
  { value: "sqrt", label: "Square root" },
  { value: "log", label: "Log(1 + x)" },
];

export const clamp = (value: number, low = 0, high = 1) => Math.min(Math.max(value, low), high);

export const scaledAt = ({ low, high }: Axis, fraction: number) => low + fraction * (high - low);

export const valueAt = (axis: Axis, fraction: number) => SCALES[axis.scale].inverse(scaledAt(axis, fraction));

export const fractionOf = ({ scale, low, high }: Axis, value: number) =>
  (SCALES[scale].forward(value) - low) / (high - low);

/** The value there, with no more digits than a pointer can choose. */
export function roundValueAt(axis: Axis, fraction: number): number {
  const value = valueAt(axis, fraction);
  const digits = -Math.floor(Math.log10(valueAt(axis, fraction + 1 / STEPS) - value));
  return digits > 0 ? Number(value.toFixed(Math.min(digits, 100))) : Math.round(value);
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
export const formatTick = (value: number) => compact.format(value);

/** Round values, the roundest first, that lie at least `gap` of the axis apart. */
export function ticks(axis: Axis, gap: number): { value: number; fraction: number }[] {
  const [low, high] = [valueAt(axis, 0), valueAt(axis, 1)];
  const even = scaleLinear([low, high], [0, 1]).ticks(Math.max(2, Math.floor(0.8 / gap)));
  const top = Math.floor(Math.log10(Math.max(-low, high)));
  const round = [1, 5, 2].flatMap((digit) => [0, 1, 2, 3, 4].map((down) => Number(`${digit}e${top - down}`)));
  const wanted = axis.scale === "linear" ? even : [0, ...round.flatMap((value) => [value, -value]), ...even];
  const chosen: { value: number; fraction: number }[] = [];
  for (const value of wanted) {
    const fraction = fractionOf(axis, value);
    const free = chosen.every((other) => Math.abs(other.fraction - fraction) >= gap);
    if (free && fraction === clamp(fraction)) chosen.push({ value, fraction });
  }
  return chosen;
}
