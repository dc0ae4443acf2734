/** The present image's cells, painted as the view asks. */

import { useMemo } from "react";
import { api, body, type Schemas } from "../api/client";
import { useServer } from "../api/queries";
import { useColumns, useNodes } from "../api/study";
import { ramp, SELECTED } from "../shared/palettes";
import { useScope } from "../state/selection";
import { ROOT, useView } from "../state/view";
import type { Points } from "./layers/PointLayer";
import { type Colours, type Paint, paintCells, Role } from "./paint";

/** The viewer's id, for its scope. */
export const VIEWER = "viewer";
/** The labelling in which a cell's class is the deepest node that holds it. */
export const TREE_LABELLING = "Metadata_Subset";
export const RAMP = Array.from({ length: 256 }, (_, step) => ramp(step / 255));

export type Legend =
  | { kind: "classes"; column: string; classes: Schemas["ClassLegend"]["classes"]; unlisted: number }
  | { kind: "ramp"; column: string; range: [number, number] }
  | { kind: "keys"; classes: { name: string; colour: string }[] };

const binary = { parseAs: "arrayBuffer" } as const;

async function classColours(image: string, labelling: string): Promise<Colours & { legend: Legend }> {
  const params = { query: { image, labelling } };
  const [codes, { palette, ...listed }] = await Promise.all([
    body(api.GET("/api/overlay/class-colours", { params, ...binary })),
    body(api.GET("/api/overlay/class-legend", { params })),
  ]);
  return { codes: new Uint16Array(codes), palette, legend: { kind: "classes", column: labelling, ...listed } };
}

async function featureColours(image: string, feature: string): Promise<Colours & { legend: Legend }> {
  const [codes, range] = await Promise.all([
    body(api.GET("/api/overlay/feature-colours", { params: { query: { image, feature } }, ...binary })),
    body(api.GET("/api/overlay/feature-range", { params: { query: { feature } } })),
  ]);
  return { codes: new Uint16Array(codes), palette: RAMP, legend: { kind: "ramp", column: feature, range } };
}

/** What the live model makes of a labelling so far. */
async function predictedColours(image: string, labelling: string): Promise<Colours & { legend: Legend }> {
  const [codes, { classes }] = await Promise.all([
    body(api.GET("/api/live/colours", { params: { query: { image, labelling } }, ...binary })),
    body(api.POST("/api/live/gallery", { body: { labelling } })),
  ]);
  const palette = classes.map(({ colour }) => colour);
  return { codes: new Uint16Array(codes), palette, legend: { kind: "keys", classes } };
}

/** A reply stands in for the next only while the image is the same, as its positions mean nothing in another. */
function useOfImage<Body>(image: string, key: unknown[], fetch: () => Promise<Body>, enabled: boolean) {
  const { data } = useServer([...key, image], async () => ({ data: { image, body: await fetch() } }), { enabled });
  return enabled && data?.image === image ? data.body : undefined;
}

function useColours(image: string, enabled: boolean) {
  const colouring = useView((view) => view.colouring);
  const columns = useColumns();
  const column = "column" in colouring ? colouring.column : TREE_LABELLING;
  const known = columns && [...columns.features, ...columns.labellings, ...columns.categories].includes(column);
  const fetch = () =>
    colouring.by === "prediction"
      ? predictedColours(image, colouring.labelling)
      : (colouring.by === "feature" ? featureColours : classColours)(image, column);
  return useOfImage(
    image,
    ["cell colours", colouring],
    fetch,
    enabled && colouring.by !== "selection" && known === true,
  );
}

function selectedOf({ centres, paints }: Points, count: number): Points {
  const chosen = { centres: new Float32Array(2 * count), paints: new Uint8Array(4 * count) };
  for (let cell = 0, next = 0; next < count; cell++) {
    if (paints[4 * cell + 3] !== Role.SELECTED) continue;
    for (let part = 0; part < 2; part++) chosen.centres[2 * next + part] = centres[2 * cell + part] ?? Number.NaN;
    for (let part = 0; part < 4; part++) chosen.paints[4 * next + part] = paints[4 * cell + part] ?? 0;
    next++;
  }
  return chosen;
}

function usePoints(image: string, paint: Paint | undefined, all: boolean) {
  const { data } = useServer(
    ["centres", image],
    () => api.GET("/api/overlay/centres", { params: { query: { image } }, ...binary }),
    { follows: "data", keep: false, enabled: paint !== undefined && (all || paint.selected > 0) },
  );
  return useMemo(() => {
    if (!paint || data?.byteLength !== 8 * paint.count) return undefined;
    const every = { centres: new Float32Array(data), paints: paint.table.subarray(4, 4 * (paint.count + 1)) };
    return { every, selected: selectedOf(every, paint.selected) };
  }, [data, paint]);
}

/** Nothing is asked for until `enabled`, so that the cell table does not hold up the channels' contrast. */
export function useCells({ name: image, compartments }: Schemas["ImageInfo"], enabled: boolean) {
  const scope = useScope(VIEWER);
  const rest = useView((view) => view.rest);
  const params = { query: { image } };
  const layout = useServer(["layout", image], () => api.GET("/api/overlay/layout", { params }), {
    follows: "data",
    keep: false,
    enabled,
  }).data;
  const request = { node: scope.node, selection: scope.selection };
  const fetchStates = () => body(api.POST("/api/overlay/states", { params, body: request, ...binary }));
  const states = useOfImage(image, ["cell states", request], fetchStates, enabled);
  const colours = useColours(image, enabled);
  const node = useNodes().data?.nodes.find(({ id }) => id === scope.node && id !== ROOT);
  const restHidden = rest === "hidden" || (rest === "dimmed" && compartments.length > 0);
  const subsetColour = node?.colour;

  const paint = useMemo(
    () => states && paintCells(new Uint8Array(states), colours ?? null, { show: scope.show, restHidden, subsetColour }),
    [states, colours, scope.show, restHidden, subsetColour],
  );
  const keys = [...(node ? [node] : []), ...(paint?.selected ? [{ name: "Selected", colour: SELECTED }] : [])];
  const legend: Legend = colours?.legend ?? { kind: "keys", classes: keys };
  return { layout, paint, legend, points: usePoints(image, paint, compartments.length === 0) };
}
