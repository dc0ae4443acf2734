/** All that the stage draws, from the view and the server's replies. */

import { useEffect, useMemo } from "react";
import { useShallow } from "zustand/react/shallow";
import { api, type Recipe, type Schemas } from "../api/client";
import { edit, useRevision, useServer } from "../api/queries";
import { useNodes } from "../api/study";
import { SELECTED } from "../shared/palettes";
import { useChannels, useContrasts } from "../state/channels";
import { useOpened } from "../state/opening";
import { useView } from "../state/view";
import { imageBox, padded } from "./geometry";
import type { Outline } from "./marks";
import type { Scene } from "./Stage";
import { channelSource, maskSource } from "./sources";
import { useCells } from "./useCells";

function regionsIn(recipe: Recipe | null): Schemas["Region"][] {
  return recipe?.kind === "region" ? [recipe] : recipe?.kind === "combined" ? recipe.parts.flatMap(regionsIn) : [];
}

/** The saved regions of this image, and those of the selection. */
function useOutlines(image: string): Outline[] {
  const nodes = useNodes().data?.nodes;
  const selection = useView((view) => view.selection);
  const shown = useView((view) => view.regionsShown);
  return useMemo(() => {
    const saved = (nodes ?? []).flatMap(({ name, colour, regions }) =>
      regions.map((one) => ({ ...one, name, colour })),
    );
    const drawn = regionsIn(selection).map((region) => ({ ...region, name: "", colour: SELECTED }));
    return shown ? [...saved, ...drawn].filter((region) => region.image === image) : [];
  }, [nodes, selection, shown, image]);
}

function useFocus(image: string) {
  const focus = useView((view) => (view.focus?.image === image ? view.focus : null));
  const query = focus ?? { image, label: 0 };
  const request = () => api.GET("/api/overlay/cell", { params: { query } });
  return useServer(["focus", query], request, { follows: "data", keep: false, quiet: true, enabled: focus !== null })
    .data;
}

/** The scene is null until its size is known. `drawn` says whether the stage has shown the image's pixels yet. */
export function useScene(image: Schemas["ImageInfo"], drawn: boolean) {
  const revision = useRevision("data") ?? "";
  const { channels: listed } = useChannels();
  const contrasts = useContrasts(listed);
  const complete = listed.every((channel, index) => !channel.visible || channel.range || contrasts[index]);
  const { layout, paint, points, legend } = useCells(image, drawn || complete);
  const [outlines, focus] = [useOutlines(image.name), useFocus(image.name)];
  const style = useView(
    useShallow(({ blending, cells, cellsShown, cellOpacity, compartment, rest }) => {
      return { blending, cells, cellsShown, cellOpacity, compartment, rest };
    }),
  );

  useEffect(() => {
    const params = { query: { image: image.name } };
    if (image.wants_building && drawn) edit(api.POST("/api/image/levels", { params }));
  }, [image, drawn]);

  // Whatever goes wrong here goes wrong again, and is reported, in the view that needs it.
  const cellsDrawn = useOpened() && paint !== undefined;
  useEffect(() => {
    if (cellsDrawn && revision) api.POST("/api/warm-up").catch(() => {});
  }, [cellsDrawn, revision]);

  const scene = useMemo((): Scene | null => {
    const [full] = image.levels;
    const bounds = full ? imageBox(full) : layout?.extent && padded(layout.extent, 2 * layout.diameter);
    if (!bounds) return null;
    const channels = listed.flatMap((channel, index) => {
      const range = channel.range ?? contrasts[index]?.range;
      return channel.visible && range
        ? [{ ...channel, range, source: channelSource(image, channel.name, revision) }]
        : [];
    });
    const mask = image.compartments.length > 0 ? maskSource(image, style.compartment, revision) : null;
    const cells = layout && paint && style.cellsShown ? { diameter: layout.diameter, paint, points, mask } : null;
    return { image, bounds, channels, complete, cells, style, outlines, focus };
  }, [image, revision, listed, contrasts, complete, layout, paint, points, style, outlines, focus]);
  return { scene, layout, legend: style.cellsShown ? legend : null };
}
