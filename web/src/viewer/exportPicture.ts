/** Saving what the viewer shows as a PNG, with a legend. */

import { download } from "../shared/download";
import { bare, formatValue } from "../shared/format";
import { backing, FONT, MARGIN } from "./marks";
import type { Stage } from "./Stage";
import { type Legend, RAMP } from "./useCells";

interface Line {
  name: string;
  colour?: string;
  ramp?: [number, number];
}

const LINE = 18;
const PADDING = 8;
const RAMP_WIDTH = 128;

function linesOf(legend: Legend | null): Line[] {
  if (!legend || legend.kind === "keys") return legend?.classes ?? [];
  const title = { name: bare(legend.column) };
  if (legend.kind === "ramp") return [title, { name: "", ramp: legend.range }, { name: "" }];
  return [title, ...legend.classes, ...(legend.unlisted ? [{ name: `and ${legend.unlisted} more` }] : [])];
}

function drawLine(pen: CanvasRenderingContext2D, { name, colour, ramp }: Line, x: number, y: number): void {
  if (colour) Object.assign(pen, { fillStyle: colour }).fillRect(x, y + 4, 10, 10);
  for (let step = 0; ramp && step < RAMP_WIDTH; step++) {
    Object.assign(pen, { fillStyle: RAMP[(step * RAMP.length) / RAMP_WIDTH] }).fillRect(x + step, y + 4, 1, 10);
  }
  pen.fillStyle = "white";
  pen.fillText(name, colour ? x + 16 : x, y + 13);
  if (!ramp) return;
  const [low, high] = [formatValue(ramp[0]), formatValue(ramp[1])];
  pen.fillText(low, x, y + 30);
  pen.fillText(high, x + RAMP_WIDTH - pen.measureText(high).width, y + 30);
}

/** The legend runs down the right edge, in as many columns as it needs. */
function drawLegend(pen: CanvasRenderingContext2D, lines: Line[], width: number, height: number): void {
  pen.font = FONT;
  const perColumn = Math.max(Math.floor((height - 2 * (MARGIN + PADDING)) / LINE), 1);
  const widest = Math.max(...lines.map(({ name, ramp }) => (ramp ? RAMP_WIDTH : pen.measureText(name).width + 16)));
  const step = Math.ceil(widest) + PADDING;
  const across = Math.ceil(lines.length / perColumn) * step + PADDING;
  const left = width - MARGIN - across;
  backing(pen, left, MARGIN, across, Math.min(lines.length, perColumn) * LINE + 2 * PADDING);
  for (const [index, line] of lines.entries()) {
    const x = left + PADDING + Math.floor(index / perColumn) * step;
    drawLine(pen, line, x, MARGIN + PADDING + (index % perColumn) * LINE);
  }
}

export function exportPicture(stage: Stage, name: string, channels: Line[], legend: Legend | null): void {
  const pen = stage.picture();
  const lines = [...channels, ...linesOf(legend)];
  if (lines.length > 0) drawLegend(pen, lines, stage.size.width, stage.size.height);
  pen.canvas.toBlob((png) => png && download(png, `${name}.png`));
}
