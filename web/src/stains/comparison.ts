/** Which two pictures of the present image are compared, and how. The viewer compares while the panel is open. */

import { useMemo } from "react";
import { api, body, type Schemas } from "../api/client";
import { useRevision, useServer } from "../api/queries";
import { useSettings, useView } from "../state/view";
import type { DrawnChannel } from "../viewer/layers/ChannelLayer";

export type Mode = "off" | "beside" | "swipe";
type Picture = Schemas["StainPicture"];

export interface Side {
  /** What it shows, and whether that is real. */
  label: string;
  predicted: boolean;
  channels: DrawnChannel[];
}

export interface Comparison {
  mode: Exclude<Mode, "off">;
  /** Where the swipe stands, from 0 at the viewer's left edge to 1 at its right. */
  split: number;
  left: Side;
  right: Side;
}

/** Pictures are chosen by their titles, so that the choice holds for the next image. `marker` is "" for all. */
const DEFAULTS = { mode: "swipe" as Mode, split: 0.5, left: "", right: "", marker: "" };

export const useComparing = () => useSettings("stains", DEFAULTS);

export const markerOf = (layer: { name: string }) => layer.name.replace(/ \(predicted\)$/, "");

/** At first the real stain, or else the H&E, is on the left, and the virtual stain on the right. */
export function usePictures(image: Schemas["ImageInfo"] | undefined) {
  const query = { image: image?.name ?? "" };
  const enabled = Boolean(image?.attached_channels.length);
  const request = () => api.GET("/api/stains", { params: { query } });
  const { data } = useServer(["stains", query, enabled], request, { follows: "data", keep: false, enabled });
  const [chosen] = useComparing();
  const pictures = data ?? [];
  const titled = (title: string) => pictures.find((one) => one.title === title);
  const right = titled(chosen.right) ?? pictures.findLast((one) => one.predicted) ?? pictures.at(-1);
  const real = pictures.find((one) => one !== right && !one.predicted && one.model === right?.model);
  return { pictures: data, left: titled(chosen.left) ?? real ?? pictures[0], right };
}

export function useComparison(image: Schemas["ImageInfo"]): Comparison | null {
  const open = useView((view) => view.panels.includes("stains"));
  const [{ mode, split, marker }] = useComparing();
  const { pictures, left, right } = usePictures(image);
  const revision = useRevision("data");
  return useMemo(() => {
    if (!open || mode === "off" || !pictures || !left || !right) return null;
    const side = (shown: Picture): Side => {
      const alone = !shown.in_colour && shown.layers.find((layer) => markerOf(layer) === marker);
      const picture = pictures.indexOf(shown);
      const channels = shown.layers.map((style, layer): DrawnChannel => {
        const load = async (level: number, column: number, row: number) => {
          const query = { image: image.name, picture, layer, level, column, row };
          return new Float32Array(
            await body(api.GET("/api/stains/tile", { params: { query }, parseAs: "arrayBuffer" })),
          );
        };
        const id = JSON.stringify(["stain", image.name, picture, layer, revision]);
        const source = { id, levels: shown.levels, tileSize: image.tile_size, border: 0, load };
        return { source, colour: style.colour, range: style.range ?? [0, 1], opacity: 1 };
      });
      const name = alone ? alone.name : shown.title;
      return {
        label: shown.model && !shown.predicted ? `${name} (real)` : name,
        predicted: shown.predicted,
        channels: channels.filter((_, layer) => !alone || shown.layers[layer] === alone),
      };
    };
    return { mode, split, left: side(left), right: side(right) };
  }, [open, mode, split, marker, pictures, left, right, image, revision]);
}
