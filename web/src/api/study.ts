/** What several views need to know about the study. */

import { useScope } from "../state/selection";
import { useView } from "../state/view";
import { api } from "./client";
import { useServer } from "./queries";

export const useStudy = () => useServer(["study"], () => api.GET("/api/study"), { follows: "data" }).data;

export const useColumns = () => useServer(["columns"], () => api.GET("/api/columns")).data;

/** The tree's nodes, with no regard to the selection. */
export const useNodes = () => useServer(["nodes"], () => api.POST("/api/tree", { body: {} }));

/** How many cells there are in the study, the active subset and the selection. */
export function useCounts() {
  const scope = useScope();
  return useServer(["counts", scope], () => api.POST("/api/selection", { body: scope })).data;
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
