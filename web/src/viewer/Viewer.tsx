import "./viewer.css";
import { Divider, Group } from "@mantine/core";
import { useHotkeys } from "@mantine/hooks";
import { Camera, Maximize, ZoomIn, ZoomOut } from "lucide-react";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "react";
import { useErrorBoundary } from "react-error-boundary";
import type { Schemas } from "../api/client";
import { useImage } from "../api/study";
import { IconButton } from "../shared/IconButton";
import { NoCells } from "../shared/NoCells";
import { Notice } from "../shared/Notice";
import { ToolPicker } from "../shared/ToolPicker";
import { type Comparison, useComparison } from "../stains/comparison";
import { Divide } from "../stains/Divide";
import { useChannels } from "../state/channels";
import { finishOpening } from "../state/opening";
import { getView, START, setView, useView } from "../state/view";
import { CellControls } from "./CellControls";
import { exportPicture } from "./exportPicture";
import { Gestures } from "./Gestures";
import { LegendCard } from "./LegendCard";
import { type Scene, Stage } from "./Stage";
import { useScene } from "./useScene";

export function Viewer() {
  const { data: image, error } = useImage();
  useEffect(() => {
    if (error || image?.levels.length === 0) finishOpening();
  }, [error, image]);
  return error ? <Notice>{error.message}</Notice> : image && <ImageViewer image={image} />;
}

function useStage() {
  const [canvas, marks] = [useRef<HTMLCanvasElement>(null), useRef<HTMLCanvasElement>(null)];
  const [stage, setStage] = useState<Stage | null>(null);
  const [drawn, setDrawn] = useState(false);
  const { showBoundary } = useErrorBoundary();
  useEffect(() => {
    if (!canvas.current || !marks.current) return;
    const made = new Stage(canvas.current, marks.current, {
      onDrawn: (scene) => {
        setDrawn(true);
        if (scene.cells || !scene.style.cellsShown) finishOpening();
      },
      onError: (error) => showBoundary(`The viewer needs a browser with WebGL 2. ${error.message}`),
    });
    setStage(made);
    return () => made.destroy();
  }, [canvas, marks, showBoundary]);
  return { canvas, marks, stage, drawn };
}

/** The scene with one side's stain in place of the channels. In a swipe, the left side holds both. */
function sideOf(scene: Scene | null, comparison: Comparison | null, side: "left" | "right"): Scene | null {
  if (!scene || !comparison) return scene;
  const { mode, split, right } = comparison;
  const swipe = mode === "swipe" ? { split, channels: right.channels } : undefined;
  return { ...scene, channels: comparison[side].channels, swipe, style: { ...scene.style, blending: "additive" } };
}

/** The right half, side by side. It follows the same camera and selects the same cells. */
function Twin({ image, scene }: { image: Schemas["ImageInfo"]; scene: Scene | null }) {
  const { canvas, marks, stage } = useStage();
  useLayoutEffect(() => stage?.show(scene), [stage, scene]);
  return (
    <Gestures stage={stage} image={image}>
      <canvas ref={canvas} aria-busy={!stage} />
      <canvas ref={marks} className="viewer-marks" />
    </Gestures>
  );
}

/** A saved picture says what is predicted in it. Side by side, it is of the left half. */
const sidesNamed = ({ mode, left, right }: Comparison) =>
  mode === "swipe" ? [{ name: `Left: ${left.label}` }, { name: `Right: ${right.label}` }] : [{ name: left.label }];

function ImageViewer({ image }: { image: Schemas["ImageInfo"] }) {
  const { canvas, marks, stage, drawn } = useStage();
  const { scene, layout, legend } = useScene(image, drawn);
  const comparison = useComparison(image);
  const named = (name: string) =>
    !image.rgb || [...image.attached_channels, ...image.predicted_channels].includes(name);
  const channels = useChannels().channels.filter(({ name, visible }) => visible && named(name) && !comparison);
  const channelsListed = useView((view) => view.panels.includes("channels"));
  const predicted = channels.filter(({ name }) => image.predicted_channels.includes(name));
  const left = useMemo(() => sideOf(scene, comparison, "left"), [scene, comparison]);
  const right = useMemo(() => sideOf(scene, comparison, "right"), [scene, comparison]);
  useLayoutEffect(() => stage?.show(left), [stage, left]);

  const zoom = (closer: number) => () => stage?.nudge(0, 0, closer);
  const save = () => stage && exportPicture(stage, image.name, comparison ? sidesNamed(comparison) : channels, legend);
  useHotkeys([
    ["=", zoom(0.5)],
    ["[plus]", zoom(0.5)],
    ["shift+[plus]", zoom(0.5)],
    ["-", zoom(-0.5)],
    ["shift+S", save],
  ]);

  return (
    <div className="viewer" aria-busy={!stage}>
      <div className="viewer-bar">
        <ToolPicker />
        <Divider orientation="vertical" my={8} />
        {layout?.count === 0 && image.compartments.length === 0 ? (
          <span className="viewer-label">
            <NoCells />
          </span>
        ) : (
          <CellControls compartments={image.compartments} />
        )}
        <Group gap={0} ml="auto" wrap="nowrap">
          <IconButton icon={ZoomOut} label="Zoom out" shortcut="−" className="viewer-spare" onClick={zoom(-0.5)} />
          <IconButton icon={ZoomIn} label="Zoom in" shortcut="+" className="viewer-spare" onClick={zoom(0.5)} />
          <IconButton icon={Maximize} label="Fit the image" shortcut="0" onClick={() => setView({ camera: null })} />
          <IconButton icon={Camera} label="Save as PNG" shortcut="Shift+S" onClick={save} />
        </Group>
      </div>
      <section className="viewer-area" aria-label="Image viewer" data-comparing={comparison?.mode}>
        <Gestures stage={stage} image={image}>
          <canvas ref={canvas} />
          <canvas ref={marks} className="viewer-marks" />
        </Gestures>
        {comparison?.mode === "beside" && <Twin image={image} scene={right} />}
        {comparison && <Divide comparison={comparison} />}
        {scene && <LegendCard channels={channelsListed ? predicted : channels} legend={legend} />}
        {layout && !scene && <NoMap />}
      </section>
    </div>
  );
}

/** A table without positions opens on its rows and its plots instead. */
function NoMap() {
  useEffect(() => {
    if (getView().panels === START.panels) setView({ panels: ["tree", "table", "scatter"] });
  }, []);
  return (
    <div className="viewer-stage">
      <Notice>This table has no positions, so there is no map to draw. Select cells in the plots and the table.</Notice>
    </div>
  );
}
