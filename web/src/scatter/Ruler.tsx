import { Button, Group, Text } from "@mantine/core";
import { type PointerEvent, useState } from "react";
import { api } from "../api/client";
import { edit } from "../api/queries";
import { colourBy } from "../labellings/actions";
import { type Axis, scaledAt } from "../plots/axis";
import { type Frame, PAD } from "../plots/painting";
import { SELECTED } from "../shared/palettes";
import { type Point, pointOf } from "../shared/SelectionSurface";

/** Each end as fractions of the way along the two axes. */
type Line = [Point, Point];

const SHORTEST = 0.02;
const MOST_LINES = 6;

/** Lies over a plot. Each drag draws a straight line, and the regions between the lines become classes. */
export function Ruler({ frame, axes: [across, up], onDone }: { frame: Frame; axes: Axis[]; onDone: () => void }) {
  const [lines, setLines] = useState<Line[]>([]);
  const [draft, setDraft] = useState<Line | null>(null);
  if (!across || !up) return null;
  const [width, height] = [frame.width - 2 * PAD, frame.height - 2 * PAD];
  const isLong = ([a, b]: Line) => Math.hypot(a[0] - b[0], a[1] - b[1]) > SHORTEST;
  const drawn = draft && isLong(draft) ? [...lines, draft] : lines;

  function at(event: PointerEvent): Point {
    const [left, top] = pointOf(event);
    return [left / width, 1 - top / height];
  }

  const keep = async () => {
    const scaled = ([x, y]: Point): Point => [scaledAt(across, x), scaledAt(up, y)];
    const axes = { x: across.feature, x_scale: across.scale, y: up.feature, y_scale: up.scale };
    const body = { ...axes, name: "Ruler", lines: lines.map(([a, b]): Line => [scaled(a), scaled(b)]) };
    const made = await edit(api.POST("/api/ruler", { body }));
    if (!made) return;
    colourBy(made.data);
    onDone();
  };

  return (
    <>
      <svg
        role="img"
        aria-label="Ruler"
        {...{ width, height }}
        viewBox="0 0 1 1"
        preserveAspectRatio="none"
        style={{ position: "absolute", left: PAD, top: PAD, cursor: "crosshair", touchAction: "none" }}
        onPointerDown={(event) => {
          event.currentTarget.setPointerCapture(event.pointerId);
          setDraft([at(event), at(event)]);
        }}
        onPointerMove={(event) => draft && setDraft([draft[0], at(event)])}
        onPointerUp={() => {
          setLines(drawn.slice(-MOST_LINES));
          setDraft(null);
        }}
      >
        {drawn.map(([[x, y], [toX, toY]]) => {
          const [runX, runY] = [(2 * (toX - x)) / SHORTEST, (2 * (toY - y)) / SHORTEST];
          const path = `M${x - runX},${1 - y + runY}L${x + runX},${1 - y - runY}`;
          return <path key={path} d={path} stroke={SELECTED} strokeWidth={1.5} vectorEffect="non-scaling-stroke" />;
        })}
      </svg>
      <Group gap={4} pos="absolute" top={6} left={10}>
        {lines.length === 0 ? (
          <Text size="xs" c={SELECTED} style={{ pointerEvents: "none" }}>
            Drag a line between two kinds of cells
          </Text>
        ) : (
          <>
            <Button onClick={keep}>Make classes</Button>
            <Button variant="default" onClick={() => setLines([])}>
              Clear
            </Button>
          </>
        )}
      </Group>
    </>
  );
}
