/** Lines and words over the image, drawn in the same way for the screen and for an exported picture. */

import type { Camera } from "../state/view";
import { type Box, type Size, seen, toScreen } from "./geometry";
import type { Scene } from "./Stage";

type Pen = CanvasRenderingContext2D;

export interface Outline {
  /** Empty for one that is not saved. */
  name: string;
  colour: string;
  points: [number, number][];
}

export const FONT = "500 12px 'Inter Variable', system-ui, sans-serif";
export const BACKING = "rgb(16 19 24 / 85%)";
export const MARGIN = 12;
const LONGEST_BAR = 140;

export function backing(pen: Pen, left: number, top: number, width: number, height: number): void {
  pen.fillStyle = BACKING;
  pen.beginPath();
  pen.roundRect(left, top, width, height, 5);
  pen.fill();
}

export function drawMarks(pen: Pen, scene: Scene, camera: Camera, size: Size): void {
  pen.font = FONT;
  for (const { name, colour, points } of scene.outlines) {
    const corners = points.map((point) => toScreen(camera, size, point));
    pen.beginPath();
    for (const corner of corners) pen.lineTo(...corner);
    pen.closePath();
    stroke(pen, colour, name ? [] : [5, 3]);
    if (!name) continue;
    const [x, y] = corners.reduce((highest, corner) => (corner[1] < highest[1] ? corner : highest));
    backing(pen, x, y - 22, pen.measureText(name).width + 12, 19);
    pen.fillStyle = colour;
    pen.fillText(name, x + 6, y - 8);
  }
  if (scene.focus && scene.cells) {
    const radius = 1.1 * scene.cells.diameter * 2 ** camera.zoom + 6;
    pen.beginPath();
    pen.arc(...toScreen(camera, size, [scene.focus.x, scene.focus.y]), radius, 0, 2 * Math.PI);
    stroke(pen, "white", [2, 4]);
  }
  drawScaleBar(pen, 2 ** camera.zoom, scene.image.pixel_size, size.height);
}

/** With a dark edge, to show on bright images too. */
function stroke(pen: Pen, colour: string, dashes: number[]): void {
  pen.setLineDash(dashes);
  Object.assign(pen, { strokeStyle: "rgb(0 0 0 / 55%)", lineWidth: 3.5, lineJoin: "round" }).stroke();
  Object.assign(pen, { strokeStyle: colour, lineWidth: 1.5 }).stroke();
  pen.setLineDash([]);
}

/** As long as 1, 2 or 5 times a power of ten: of microns, or of pixels where their size is not known. */
function drawScaleBar(pen: Pen, scale: number, pixelSize: number | null, height: number): void {
  const perUnit = scale / (pixelSize ?? 1);
  const power = 10 ** Math.floor(Math.log10(LONGEST_BAR / perUnit));
  const length = Number((power * ([5, 2].find((step) => step * power * perUnit <= LONGEST_BAR) ?? 1)).toPrecision(1));
  const text = !pixelSize ? `${length} px` : length >= 1000 ? `${length / 1000} mm` : `${length} µm`;
  const [bar, bottom] = [Math.round(length * perUnit), Math.floor(height) - MARGIN];
  backing(pen, MARGIN, bottom - 32, bar + 16, 32);
  pen.fillStyle = "white";
  pen.fillRect(MARGIN + 8, bottom - 10, bar, 3);
  pen.fillText(text, MARGIN + 8 + (bar - pen.measureText(text).width) / 2, bottom - 15);
}

export interface Inset extends Size {
  x: number;
  y: number;
  camera: Camera;
}

/** The overview's frame, and in it the part that the main camera sees. */
export function drawInsetFrame(pen: Pen, inset: Inset, camera: Camera, size: Size): void {
  const [left, top, right, bottom]: Box = seen(camera, size);
  const [x, y] = toScreen(inset.camera, inset, [left, top]);
  const [toX, toY] = toScreen(inset.camera, inset, [right, bottom]);
  pen.save();
  pen.translate(inset.x, inset.y);
  pen.beginPath();
  pen.rect(0, 0, inset.width, inset.height);
  stroke(pen, "#737d8d", []);
  pen.clip();
  pen.beginPath();
  pen.rect(x - 1, y - 1, toX - x + 2, toY - y + 2);
  stroke(pen, "white", []);
  pen.restore();
}
