/** Points are stamped into pixels, which takes a few milliseconds for 50,000 with or without a GPU. */

import { CONTEXT, type Rgb, ramp, rgb, SELECTED } from "../shared/palettes";
import { clamp, STEPS } from "./axis";
import type { Cloud, Clouds } from "./clouds";

/** The margin, in CSS pixels, that keeps the points at an axis's ends whole. */
export const PAD = 5;

export interface Frame {
  /** The positions of the two features among the cloud's axes. */
  x: number;
  y: number;
  width: number;
  height: number;
}

const RAMP = Array.from({ length: 256 }, (_, level) => rgb(ramp(level / 255)));
const [GREY, ORANGE] = [rgb(CONTEXT), rgb(SELECTED)];
const PALE: Rgb = [176, 196, 222];
/** A prime: stepping by it mixes the points, so that no image's cells always lie on top. */
const STRIDE = 100_003;

/** Calls `visit` for each point that has both values, with its position in CSS pixels. */
export function eachPoint(cloud: Cloud, frame: Frame, visit: (point: number, x: number, y: number) => void): void {
  const [across = [], up = []] = [cloud.places[frame.x], cloud.places[frame.y]];
  const [width, height] = [frame.width - 2 * PAD, frame.height - 2 * PAD];
  for (let turn = 0; turn < across.length; turn++) {
    const point = (turn * STRIDE) % across.length;
    const x = across[point] ?? -1;
    const y = up[point] ?? -1;
    if (x >= 0 && y >= 0) visit(point, PAD + (x / STEPS) * width, PAD + (1 - y / STEPS) * height);
  }
}

function colourer(cloud: Cloud, by: Clouds["colouredBy"], plain: Rgb): (point: number) => Rgb {
  if (by === "selection") return () => plain;
  const [values = [], classes] = [cloud.places.at(-1), cloud.classes.map(({ colour }) => rgb(colour))];
  if (by === "class") return (point) => classes[cloud.codes[point] ?? -1] ?? GREY;
  return (point) => RAMP[Math.floor(((values[point] ?? -1) / STEPS) * 255)] ?? GREY;
}

/** Opacity rises from `faintest` with the logarithm of how many points cover a pixel. */
function layer(cloud: Cloud, frame: Frame, radius: number, colourOf: (point: number) => Rgb, faintest: number) {
  const ratio = window.devicePixelRatio;
  const canvas = new OffscreenCanvas(Math.round(frame.width * ratio), Math.round(frame.height * ratio));
  const { width, height } = canvas;
  const [image, cover, reach] = [new ImageData(width, height), new Float32Array(width * height), radius * ratio + 0.5];
  let thickest = 2;
  eachPoint(cloud, frame, (point, cssX, cssY) => {
    const [x, y, colour] = [cssX * ratio - 0.5, cssY * ratio - 0.5, colourOf(point)];
    for (let row = Math.ceil(y - reach); row <= y + reach; row++) {
      for (let column = Math.ceil(x - reach); column <= x + reach; column++) {
        const share = Math.min(reach - Math.sqrt((column - x) ** 2 + (row - y) ** 2), 1);
        if (share <= 0) continue;
        const pixel = row * width + column;
        const before = cover[pixel] ?? 0;
        if (share >= 0.5 || before < share)
          [image.data[4 * pixel], image.data[4 * pixel + 1], image.data[4 * pixel + 2]] = colour;
        cover[pixel] = before + share;
        thickest = Math.max(thickest, before + share);
      }
    }
  });
  cover.forEach((depth, pixel) => {
    const opacity = depth <= 1 ? depth * faintest : faintest + ((1 - faintest) * Math.log(depth)) / Math.log(thickest);
    image.data[4 * pixel + 3] = 255 * opacity;
  });
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  return canvas;
}

const radiusFor = (cloud: Cloud, { width, height }: Frame) =>
  clamp(0.2 * Math.sqrt((width * height) / (cloud.labels.length || 1)), 0.6, 2.5);

export function shownLayer(cloud: Cloud, by: Clouds["colouredBy"], frame: Frame): OffscreenCanvas {
  return layer(cloud, frame, radiusFor(cloud, frame), colourer(cloud, by, PALE), by === "selection" ? 0.4 : 0.85);
}

/** A few selected cells are drawn large, so that they can be found. */
export function selectedLayer(cloud: Cloud, shown: Cloud, by: Clouds["colouredBy"], frame: Frame): OffscreenCanvas {
  const radius = cloud.labels.length <= 20 ? 3.5 : radiusFor(shown, frame) + (cloud.labels.length < 300 ? 0.5 : 0);
  return layer(cloud, frame, radius, colourer(cloud, by, ORANGE), cloud.labels.length < 300 ? 1 : 0.7);
}
