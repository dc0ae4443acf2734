import { Text } from "@mantine/core";
import { useThrottledValue } from "@mantine/hooks";
import { useEffect } from "react";
import { api } from "../api/client";
import { useServer } from "../api/queries";
import { useColumns } from "../api/study";
import { bare, formatValue } from "../shared/format";
import type { Point } from "../shared/SelectionSurface";
import { useChannels } from "../state/channels";
import { useView } from "../state/view";
import { Key } from "./LegendCard";
import type { Stage } from "./Stage";

const ASK_MS = 60;
const MOST_MARKERS = 12;
const OFFSET = 16;
/** How many screen pixels from a cell's centre still count as on it. */
const REACH = { mask: 3, point: 9 };

export function cellAt(stage: Stage, image: string, hasMask: boolean, point: Point, features: string[] = []) {
  const [x, y] = stage.toImage(point);
  const reach = REACH[hasMask ? "mask" : "point"] * 2 ** -stage.camera.zoom;
  return api.GET("/api/overlay/cell-at", { params: { query: { image, x, y, reach, features } } });
}

/** The features of the channels on show and of the colouring or, with no channels, the first markers. */
function useListedFeatures(): { name: string; feature: string; colour?: string }[] {
  const columns = useColumns();
  const colouring = useView((view) => view.colouring);
  const shown = useChannels().channels.flatMap(({ name, colour, visible }) => {
    const feature = columns?.channel_features[name];
    return visible && feature ? [{ name, feature, colour }] : [];
  });
  const others = new Set([
    ...(colouring.by === "feature" ? [colouring.column] : []),
    ...(shown.length > 0 ? [] : (columns?.markers.slice(0, MOST_MARKERS) ?? [])),
    ...["Area", "Cells_AreaShape_Area"],
  ]);
  const further = [...others].filter(
    (name) => columns?.features.includes(name) && !shown.some((one) => one.feature === name),
  );
  return [...shown, ...further.map((name) => ({ name, feature: name }))];
}

interface Props {
  stage: Stage;
  image: string;
  hasMask: boolean;
  pointer: Point | null;
}

/** The values of the cell under the pointer. */
export function HoverCard({ stage, image, hasMask, pointer }: Props) {
  const asked = useThrottledValue(pointer, ASK_MS);
  const listed = useListedFeatures();
  const features = listed.map(({ feature }) => feature);
  const { data } = useServer(
    ["cell at", image, asked && stage.toImage(asked), features],
    () => cellAt(stage, image, hasMask, asked ?? [0, 0], features),
    { enabled: asked !== null, quiet: true },
  );
  const cell = pointer && data?.image === image ? data : null;

  useEffect(() => stage.hover(cell?.number ?? 0), [stage, cell]);

  if (!pointer || !cell) return null;
  const [[x, y], { width, height }] = [pointer, stage.size];
  const side = x < width - 260 ? { left: x + OFFSET } : { right: width - x + OFFSET };
  // The card slides past the pointer as that goes down, and so is never cut off.
  const place = { ...side, top: y, transform: `translateY(${(-100 * y) / height}%)` };
  return (
    <div className="floating viewer-hover" role="tooltip" style={place}>
      <Text size="xs" fw={600}>
        Cell {cell.label}
        {cell.excluded && " (excluded)"}
      </Text>
      {cell.classes.map(({ labelling, name, colour }) => (
        <div key={labelling} className="viewer-row">
          <Text size="xs" c="dimmed">
            {bare(labelling)}
          </Text>
          <Key name={name} colour={colour} />
        </div>
      ))}
      {listed.map(({ name, feature, colour }) => (
        <div key={feature} className="viewer-row">
          <Key name={name} colour={colour} />
          <Text size="xs">{formatValue(cell.values[feature])}</Text>
        </div>
      ))}
    </div>
  );
}
