import { useLayoutEffect, useRef } from "react";
import { STEPS } from "../plots/axis";
import { FOOT } from "./RidgeRow";

export interface Line {
  colour: string;
  /** Its place on each ridge. */
  places: number[];
}

interface Props {
  lines: Line[];
  /** Cells' lines fade as they multiply; classes' lines do not. */
  fading: boolean;
  left: number;
  width: number;
  rows: number;
  rowHeight: number;
}

/** Lines through the ridges, as in parallel coordinates. A missing value leaves a gap. */
export function Polylines({ lines, fading, left, width, rows, rowHeight }: Props) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const height = rows * rowHeight;
  useLayoutEffect(() => {
    const context = canvas.current?.getContext("2d");
    if (!context) return;
    const ratio = window.devicePixelRatio;
    Object.assign(context.canvas, { width: width * ratio, height: height * ratio });
    context.scale(ratio, ratio);
    context.globalAlpha = fading ? Math.min(1, 1.3 * lines.length ** -0.65) : 1;
    context.lineWidth = lines.length < 4 || !fading ? 1.6 : 1;
    context.lineJoin = "round";
    for (const { colour, places } of lines) {
      context.strokeStyle = colour;
      context.beginPath();
      places.forEach((place, row) => {
        if (place < 0) return;
        const [x, y] = [(place / STEPS) * width, (row + 1) * rowHeight - FOOT];
        if ((places[row - 1] ?? -1) < 0) context.moveTo(x, y - 4);
        context.lineTo(x, y);
      });
      context.stroke();
    }
  }, [lines, fading, width, height, rowHeight]);
  return <canvas ref={canvas} className="ridge-lines" style={{ left, width, height }} />;
}
