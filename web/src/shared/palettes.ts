/** Colours that stay apart under the common kinds of colour blindness, on a dark background. */

import { interpolateViridis } from "d3-scale-chromatic";

export type Rgb = [number, number, number];

/** For adding up as light: blue for nuclei, then green with magenta rather than red. */
export const CHANNEL_COLOURS = ["#3d6bff", "#00e070", "#ff33cc", "#ffd000", "#00e5ff", "#ff7a1a", "#ffffff", "#a070ff"];

export const SELECTED = "#ffb000";
export const SUBSET = "#56b4e9";
/** Cells that have no colour of their own. */
export const PLAIN = "#d5dbe5";
/** Cells that are only context: outside the subset, or without a class or a value. */
export const CONTEXT = "#737d8d";

/** The colour of a value between 0 and 1. */
export const ramp = interpolateViridis;

export function cycle(colours: string[], index: number): string {
  return colours[index % colours.length] ?? CONTEXT;
}

/** The bytes of a colour written as `#rrggbb`. */
export function rgb(colour: string): Rgb {
  const packed = Number.parseInt(colour.slice(1), 16);
  return [packed >> 16, (packed >> 8) & 255, packed & 255];
}
