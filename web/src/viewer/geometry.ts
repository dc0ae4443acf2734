/** Places in an image. A pixel's centre has whole coordinates, as in the cell table. */

import type { Schemas } from "../api/client";
import type { Camera } from "../state/view";

export type Box = [left: number, top: number, right: number, bottom: number];
export type Level = Schemas["ZoomLevel"];

export interface Size {
  width: number;
  height: number;
}

export const imageBox = ({ width, height }: Size): Box => [-0.5, -0.5, width - 0.5, height - 0.5];

export const padded = ([left, top, right, bottom]: Box, by: number): Box => [
  left - by,
  top - by,
  right + by,
  bottom + by,
];

export function overlap(a: Box, b: Box): Box | null {
  const box: Box = [Math.max(a[0], b[0]), Math.max(a[1], b[1]), Math.min(a[2], b[2]), Math.min(a[3], b[3])];
  return box[0] < box[2] && box[1] < box[3] ? box : null;
}

export function fit([left, top, right, bottom]: Box, { width, height }: Size): Camera {
  const zoom = Math.log2(Math.min(width / (right - left), height / (bottom - top)));
  return { x: (left + right) / 2, y: (top + bottom) / 2, zoom };
}

/** The part of the image's plane that a camera sees. */
export function seen({ x, y, zoom }: Camera, { width, height }: Size): Box {
  const half = 2 ** -zoom / 2;
  return [x - width * half, y - height * half, x + width * half, y + height * half];
}

export function toScreen({ x, y, zoom }: Camera, { width, height }: Size, point: [number, number]): [number, number] {
  return [(point[0] - x) * 2 ** zoom + width / 2, (point[1] - y) * 2 ** zoom + height / 2];
}

export function toImage({ x, y, zoom }: Camera, { width, height }: Size, point: [number, number]): [number, number] {
  return [(point[0] - width / 2) * 2 ** -zoom + x, (point[1] - height / 2) * 2 ** -zoom + y];
}
