/** What several views need to know about the study. */

import { useCallback } from "react";
import { useOpened } from "../state/opening";
import { useScope } from "../state/selection";
import { useView } from "../state/view";
import { api, body, type Schemas } from "./client";
import { useServer } from "./queries";

/** A start as short as `ROI_` is part of what people call an image. */
const LEAST_CUT = 8;

export const useStudy = () => useServer(["study"], () => api.GET("/api/study"), { follows: "data" }).data;

export type ImageList = Schemas["ImageList"] & { places: Map<string, number> };

async function fetchImages(): Promise<{ data: ImageList }> {
  const list = await body(api.GET("/api/study/images"));
  const places = new Map<string, number>();
  for (const name of list.name) places.set(name, places.size);
  return { data: { ...list, places } };
}

/** All images, as columns, and the place of each name in them. There may be a few hundred thousand. */
export function useImages() {
  const [opened, chosen] = [useOpened(), useView((view) => view.image !== null)];
  return useServer(["images"], fetchImages, { follows: "data", enabled: opened || chosen }).data;
}

/** Something worked out once for each list of images, however many components ask for it. */
export function perList<Value>(compute: (images: ImageList) => Value): (images: ImageList) => Value {
  const known = new WeakMap<ImageList, Value>();
  return (images) => {
    const value = known.get(images) ?? compute(images);
    known.set(images, value);
    return value;
  };
}

export const useColumns = () => useServer(["columns"], () => api.GET("/api/columns")).data;

/** The tree's nodes. */
export const useNodes = () =>
  useServer(["nodes"], async () => ({ data: { nodes: await body(api.GET("/api/nodes")) } }));

/** The same with their counts of cells, which take reading their features for the whole study. */
export const useCountedNodes = () => useServer(["counted nodes"], () => api.POST("/api/tree", { body: {} }));

/** How many cells there are in the study, the active subset and the selection; or why these cannot be counted. */
export function useCounting() {
  const scope = useScope();
  return useServer(["counts", scope], () => api.POST("/api/selection", { body: scope }));
}

export const useCounts = () => useCounting().data;

const sharedStart = perList(({ name: names }) => {
  let shared = names.length > 1 ? (names[0] ?? "") : "";
  const fits = () => /[_ /]$/.test(shared) && names.every((name) => name.startsWith(shared) && name !== shared);
  while (shared && !fits()) shared = shared.slice(0, -1);
  return shared.length < LEAST_CUT ? 0 : shared.length;
});

/** Image names without the words that all of them start with: a plate's fields differ only at the end. */
export function useShortName(): (image: string) => string {
  const images = useImages();
  const cut = images ? sharedStart(images) : 0;
  return useCallback((image) => image.slice(cut), [cut]);
}

/** The name of the image in the viewer. */
export function useImageName(): string | undefined {
  const chosen = useView((view) => view.image);
  const [images, first] = [useImages(), useStudy()?.first_image ?? undefined];
  if (chosen === null) return first;
  return images && (images.places.has(chosen) ? chosen : first);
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
