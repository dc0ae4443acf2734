import { type ReactNode, useLayoutEffect, useMemo, useRef } from "react";
import { type Point, SelectionSurface, type Shape } from "../shared/SelectionSurface";
import { clearSelection, type SelectMode, select, selectCell } from "../state/selection";
import { clamp, scaledAt } from "./axis";
import { type Clouds, cellAt } from "./clouds";
import { eachPoint, type Frame, PAD, selectedLayer, shownLayer } from "./painting";
import { Ticks } from "./Ticks";

/** The room that the marks and titles of the axes take, to the left of a plot and below it. */
export const GUTTER = { left: 52, bottom: 34 };
const REACH = 8;

interface Props extends Frame {
  /** The view whose scope a shape keeps to. */
  id: string;
  clouds: Clouds;
  xTitle: string;
  yTitle: string;
  /** Plots in a matrix share the axes of its left column and bottom row. */
  xMarks?: boolean;
  yMarks?: boolean;
}

/** Two features against each other. Its axes are drawn outside its `width` and `height`. */
export function CloudPlot({ id, clouds, xTitle, yTitle, xMarks = true, yMarks = true, x, y, width, height }: Props) {
  const { shown, selected, colouredBy } = clouds;
  const frame = useMemo(() => ({ x, y, width, height }), [x, y, width, height]);
  const lower = useMemo(() => shownLayer(shown, colouredBy, frame), [shown, colouredBy, frame]);
  const canvas = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => {
    const context = canvas.current?.getContext("2d");
    if (!context) return;
    Object.assign(context.canvas, { width: lower.width, height: lower.height });
    context.globalAlpha = !selected?.count ? 1 : colouredBy === "selection" ? 0.7 : 0.35;
    context.drawImage(lower, 0, 0);
    context.globalAlpha = 1;
    if (selected) context.drawImage(selectedLayer(selected, shown, colouredBy, frame), 0, 0);
  }, [lower, selected, shown, colouredBy, frame]);

  const [across, up] = [shown.axes[x], shown.axes[y]];
  if (!across || !up) return null;
  const [innerWidth, innerHeight] = [width - 2 * PAD, height - 2 * PAD];

  const onShape = ({ points }: Shape, mode: SelectMode) => {
    const short = (value: number) => Number(value.toPrecision(7));
    select(
      {
        kind: "shape",
        ...{ x: across.feature, x_scale: across.scale, x_limits: [across.low, across.high] },
        ...{ y: up.feature, y_scale: up.scale, y_limits: [up.low, up.high] },
        points: points.map(([left, top]) => [
          short(scaledAt(across, (left - PAD) / innerWidth)),
          short(scaledAt(up, 1 - (top - PAD) / innerHeight)),
        ]),
      },
      mode,
      id,
    );
  };

  const onPick = ([left, top]: Point, mode: SelectMode) => {
    let [least, nearest]: [number, ReturnType<typeof cellAt>] = [REACH, undefined];
    for (const cloud of selected ? [shown, selected] : [shown]) {
      eachPoint(cloud, frame, (point, pointX, pointY) => {
        const distance = Math.hypot(pointX - left, pointY - top);
        if (distance < least) [least, nearest] = [distance, cellAt(cloud, point)];
      });
    }
    if (nearest) selectCell(nearest, mode);
    else if (mode === "replace") clearSelection();
  };

  return (
    <SelectionSurface drag="lasso" onShape={onShape} onPick={onPick} style={{ width, height }}>
      <canvas ref={canvas} className="cloud" role="img" aria-label={`${yTitle} against ${xTitle}`} />
      <svg className="cloud-axes" aria-hidden>
        {xMarks && <Ticks axis={across} length={innerWidth} x={PAD} y={height} />}
        {yMarks && <Ticks axis={up} length={innerHeight} y={height - PAD} upright />}
      </svg>
      {xMarks && (
        <div className="axis-title" title={xTitle} style={{ top: height + 15, left: 0, width }}>
          {xTitle}
        </div>
      )}
      {yMarks && (
        <div className="axis-title upright" title={yTitle} style={{ top: 0, left: 3 - GUTTER.left, height }}>
          {yTitle}
        </div>
      )}
    </SelectionSurface>
  );
}

/** One plot with its axes, in this much room. */
export function WholePlot({ width, height, over, ...plot }: Props & { over?: (frame: Frame) => ReactNode }) {
  const across = Math.max(width - GUTTER.left - 12, 40);
  const inner = { width: across, height: Math.floor(clamp(height - GUTTER.bottom, 40, 1.4 * across)) };
  return (
    <div style={{ position: "relative", marginLeft: GUTTER.left }}>
      <CloudPlot {...plot} {...inner} />
      {over?.({ x: plot.x, y: plot.y, ...inner })}
    </div>
  );
}
