import "./viewer.css";
import { Divider, Group } from "@mantine/core";
import { useHotkeys } from "@mantine/hooks";
import { Camera, Maximize, ZoomIn, ZoomOut } from "lucide-react";
import { useEffect, useLayoutEffect, useRef, useState } from "react";
import { useErrorBoundary } from "react-error-boundary";
import type { Schemas } from "../api/client";
import { useImage } from "../api/study";
import { IconButton } from "../shared/IconButton";
import { NoCells } from "../shared/NoCells";
import { Notice } from "../shared/Notice";
import { ToolPicker } from "../shared/ToolPicker";
import { useChannels } from "../state/channels";
import { getView, START, setView, useView } from "../state/view";
import { CellControls } from "./CellControls";
import { exportPicture } from "./exportPicture";
import { Gestures } from "./Gestures";
import { LegendCard } from "./LegendCard";
import { Stage } from "./Stage";
import { useScene } from "./useScene";

export function Viewer() {
  const { data: image, error } = useImage();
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
      onDrawn: () => setDrawn(true),
      onError: (error) => showBoundary(`The viewer needs a browser with WebGL 2. ${error.message}`),
    });
    setStage(made);
    return () => made.destroy();
  }, [canvas, marks, showBoundary]);
  return { canvas, marks, stage, drawn };
}

function ImageViewer({ image }: { image: Schemas["ImageInfo"] }) {
  const { canvas, marks, stage, drawn } = useStage();
  const { scene, layout, legend } = useScene(image, drawn);
  const channels = useChannels().channels.filter((channel) => channel.visible && !image.rgb);
  const channelsListed = useView((view) => view.panels.includes("channels"));
  useLayoutEffect(() => stage?.show(scene), [stage, scene]);

  const zoom = (closer: number) => () => stage?.nudge(0, 0, closer);
  const save = () => stage && exportPicture(stage, image.name, channels, legend);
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
      <section className="viewer-area" aria-label="Image viewer">
        <Gestures stage={stage} image={image}>
          <canvas ref={canvas} />
          <canvas ref={marks} className="viewer-marks" />
        </Gestures>
        {scene && <LegendCard channels={channelsListed ? [] : channels} legend={legend} />}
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
