import { useWindowEvent } from "@mantine/hooks";
import { type CSSProperties, type PointerEvent, type ReactNode, useState } from "react";
import type { SelectMode } from "../state/selection";
import { type Tool, useView } from "../state/view";
import { SELECTED } from "./palettes";

/** In CSS pixels from the surface's top left corner. */
export type Point = [number, number];

export interface Shape {
  tool: Exclude<Tool, "click">;
  /** The outline, not closed. A rectangle has its four corners, with opposite ones at 0 and 2. */
  points: Point[];
}

interface Props {
  onShape: (shape: Shape, mode: SelectMode) => void;
  onPick?: (point: Point, mode: SelectMode) => void;
  /** What a drag draws while the tool is "click". Without it, such a drag is left to the children. */
  drag?: "rectangle" | "lasso";
  style?: CSSProperties;
  children: ReactNode;
}

interface Draft extends Shape {
  mode: SelectMode;
}

/** A press that moves less than this many pixels is a click. */
const SLACK = 4;
const CLOSING_DISTANCE = 8;

export const modeOf = (event: { shiftKey: boolean; altKey: boolean }): SelectMode =>
  event.altKey ? "subtract" : event.shiftKey ? "add" : "replace";

const distance = (a: Point, b: Point) => Math.hypot(a[0] - b[0], a[1] - b[1]);

const corners = (a: Point, b: Point): Point[] => [a, [b[0], a[1]], b, [a[0], b[1]]];

export function pointOf(event: PointerEvent): Point {
  const { left, top } = event.currentTarget.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

/** Lets the user click or draw over its children with the current tool. Shift adds, and Alt subtracts. */
export function SelectionSurface({ onShape, onPick, drag, style, children }: Props) {
  const chosen = useView((view) => view.tool);
  const tool = chosen === "click" ? drag : chosen;
  const [pressed, setPressed] = useState<Point | null>(null);
  const [started, setDraft] = useState<Draft | null>(null);
  const [cursor, setCursor] = useState<Point>([0, 0]);
  const draft = started?.tool === tool ? started : null;

  function finish({ mode, ...shape }: Draft) {
    setDraft(null);
    if (shape.points.length >= 3) onShape(shape, mode);
  }

  function move(event: PointerEvent) {
    const point = pointOf(event);
    if (tool === "polygon") return draft && setCursor(point);
    if (!pressed || (!draft && distance(pressed, point) < SLACK)) return;
    if (!tool || !event.buttons) return setPressed(null);
    event.currentTarget.setPointerCapture(event.pointerId);
    const points = tool === "rectangle" ? corners(pressed, point) : [...(draft?.points ?? [pressed]), point];
    setDraft({ tool, points, mode: draft?.mode ?? modeOf(event) });
  }

  function release(event: PointerEvent) {
    if (!pressed) return;
    setPressed(null);
    if (tool === "polygon") addCorner(pointOf(event), modeOf(event));
    else if (draft) finish(draft);
    else onPick?.(pressed, modeOf(event));
  }

  function addCorner(point: Point, mode: SelectMode) {
    setCursor(point);
    if (!draft) return setDraft({ tool: "polygon", points: [point], mode });
    // A double click lands on the last corner, so it closes the polygon too.
    const closes = [draft.points[0], draft.points.at(-1)].some((end) => end && distance(end, point) < CLOSING_DISTANCE);
    if (!closes) setDraft({ ...draft, points: [...draft.points, point] });
    else if (draft.points.length >= 3) finish(draft);
  }

  useWindowEvent(
    "keydown",
    (event) => {
      if (!draft || (event.key !== "Escape" && event.key !== "Enter")) return;
      event.preventDefault();
      event.stopPropagation();
      setPressed(null);
      if (event.key === "Enter") finish(draft);
      else setDraft(null);
    },
    { capture: true },
  );

  return (
    <div
      style={{ position: "relative", userSelect: "none", touchAction: "none", cursor: tool && "crosshair", ...style }}
      onPointerDown={(event) => event.button === 0 && setPressed(pointOf(event))}
      onPointerMove={move}
      onPointerUp={release}
      // The corners are screen positions, which a zoom would leave behind.
      onWheelCapture={(event) => draft && event.stopPropagation()}
    >
      {children}
      {draft && (
        <svg aria-hidden width="100%" height="100%" style={{ position: "absolute", inset: 0, pointerEvents: "none" }}>
          <polygon
            points={(tool === "polygon" ? [...draft.points, cursor] : draft.points).join(" ")}
            fill={draft.mode === "subtract" ? "black" : SELECTED}
            fillOpacity={0.15}
            fillRule="evenodd"
            stroke={SELECTED}
            strokeWidth={1.5}
            strokeDasharray="5 3"
          />
          {tool === "polygon" &&
            draft.points.map(([x, y]) => <circle key={`${x} ${y}`} cx={x} cy={y} r={3.5} fill={SELECTED} />)}
        </svg>
      )}
    </div>
  );
}
