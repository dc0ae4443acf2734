/** What several views need to know about the study. */

import { useMemo } from "react";
import { useScope } from "../state/selection";
import { useView } from "../state/view";
import { api } from "./client";
import { useServer } from "./queries";

/** A start as short as `ROI_` is part of what people call an image. */
const LEAST_CUT = 8;

export const useStudy = () => useServer(["study"], () => api.GET("/api/study"), { follows: "data" }).data;

export const useColumns = () => useServer(["columns"], () => api.GET("/api/columns")).data;

/** The tree's nodes, with no regard to the selection. */
export const useNodes = () => useServer(["nodes"], () => api.POST("/api/tree", { body: {} }));

/** How many cells there are in the study, the active subset and the selection; or why these cannot be counted. */
export function useCounting() {
  const scope = useScope();
  return useServer(["counts", scope], () => api.POST("/api/selection", { body: scope }));
}

export const useCounts = () => useCounting().data;

/** Image names without the words that all of them start with: a plate's fields differ only at the end. */
export function useShortName(): (image: string) => string {
  const images = useStudy()?.images;
  return useMemo(() => {
    let shared = images && images.length > 1 ? (images[0]?.name ?? "") : "";
    const fits = () => /[_ /]$/.test(shared) && images?.every(({ name }) => name.startsWith(shared) && name !== shared);
    while (shared && !fits()) shared = shared.slice(0, -1);
    return (image) => image.slice(shared.length < LEAST_CUT ? 0 : shared.length);
  }, [images]);
}

/** The name of the image in the viewer. */
export function useImageName(): string | undefined {
  const chosen = useView((view) => view.image);
  const images = useStudy()?.images;
  return (images?.find((image) => image.name === chosen) ?? images?.[0])?.name;
}

/** The channels, sizes and masks of the image in the viewer. */
export function useImage() {
  const image = useImageName() ?? "";
  return useServer(["image", image], () => api.GET("/api/image", { params: { query: { image } } }), {
    follows: "data",
    enabled: image !== "",
    quiet: true,
  });
}
