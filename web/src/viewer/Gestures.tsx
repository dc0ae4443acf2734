import { type PointerEvent, type ReactNode, useRef, useState } from "react";
import { body, type Schemas } from "../api/client";
import { queryClient } from "../api/queries";
import { type Point, pointOf, SelectionSurface, type Shape } from "../shared/SelectionSurface";
import { clearSelection, type SelectMode, select, selectCell } from "../state/selection";
import { toImage } from "./geometry";
import { cellAt, HoverCard } from "./HoverCard";
import type { Stage } from "./Stage";
import { VIEWER } from "./useCells";

const ARROWS: Record<string, Point> = {
  ArrowLeft: [-80, 0],
  ArrowRight: [80, 0],
  ArrowUp: [0, -80],
  ArrowDown: [0, 80],
};

interface Props {
  stage: Stage | null;
  image: Schemas["ImageInfo"];
  children: ReactNode;
}

/** What the pointer does over the stage, beside deck.gl's panning and zooming. */
export function Gestures({ stage, image: { name: image, compartments }, children }: Props) {
  const [pointer, setPointer] = useState<Point | null>(null);
  const steering = useRef(false);
  const hasMask = compartments.length > 0;

  function selectShape({ points }: Shape, mode: SelectMode) {
    if (!stage) return;
    // A tenth of a screen pixel is exact enough, and keeps the URL short.
    const digits = Math.max(Math.ceil(stage.camera.zoom * Math.log10(2)) + 1, 0);
    const rounded = ([x, y]: Point): Point => [Number(x.toFixed(digits)), Number(y.toFixed(digits))];
    select({ kind: "region", image, points: points.map((point) => rounded(stage.toImage(point))) }, mode, VIEWER);
  }

  async function pick(point: Point, mode: SelectMode) {
    if (!stage) return;
    const queryFn = () => body(cellAt(stage, image, hasMask, point));
    const cell = await queryClient
      .fetchQuery({ queryKey: ["pick", performance.now()], queryFn })
      .catch(() => undefined);
    if (cell) selectCell(cell, mode);
    else if (cell === null && mode === "replace") clearSelection();
  }

  /** The place in the image, if the pointer is over the overview. */
  function inOverview(event: PointerEvent): Point | null {
    const [[x, y], inset] = [pointOf(event), stage?.inset];
    return inset && x >= inset.x && y >= inset.y ? toImage(inset.camera, inset, [x - inset.x, y - inset.y]) : null;
  }

  function press(event: PointerEvent) {
    const place = inOverview(event);
    steering.current = place !== null;
    if (!place) return;
    event.stopPropagation();
    stage?.centreOn(place);
  }

  function move(event: PointerEvent) {
    const place = inOverview(event);
    setPointer(event.buttons || place ? null : pointOf(event));
    if (event.buttons > 1) stage?.nudge(-event.movementX, -event.movementY);
    else if (event.buttons && steering.current && place) stage?.centreOn(place);
  }

  return (
    <div
      className="viewer-stage"
      role="application"
      aria-label="Image"
      onPointerDownCapture={press}
      onPointerMove={move}
      onPointerLeave={() => setPointer(null)}
      onWheel={() => setPointer(null)}
      onContextMenu={(event) => event.preventDefault()}
      onKeyDown={({ key }) => ARROWS[key] && stage?.nudge(...ARROWS[key])}
    >
      <SelectionSurface onShape={selectShape} onPick={pick} style={{ height: "100%" }}>
        {children}
      </SelectionSurface>
      {stage && <HoverCard stage={stage} image={image} hasMask={hasMask} pointer={pointer} />}
    </div>
  );
}
