import { api, type Schemas } from "../api/client";
import { useServer } from "../api/queries";
import { type Colouring, useView } from "../state/view";
import type { Scale } from "./axis";
import { useLayers } from "./features";

export type Cloud = Schemas["Cloud"];

export interface Clouds {
  shown: Cloud;
  selected: Cloud | null;
  /** If by a feature, that is the clouds' last axis. */
  colouredBy: "selection" | "class" | "feature";
}

function useLayer(
  scope: Schemas["Scope"] | null,
  request: Omit<Schemas["CloudRequest"], "scope">,
  by: Colouring["by"],
) {
  async function fetchCloud() {
    const { data } = await api.POST("/api/cloud", { body: { ...request, scope: scope ?? {} } });
    // A reply stands in while the next is on its way, so it must say what it is of.
    return { data: data && { cloud: data, by, of: JSON.stringify(request) } };
  }
  return useServer(["cloud", scope, request], fetchCloud, { enabled: scope !== null && request.features.length > 1 });
}

/** The points of the view with this id, coloured as cells are in the image. */
export function useClouds(id: string, features: string[], scale: Scale | null, most: number) {
  const layers = useLayers(id);
  const colouring = useView((view) => view.colouring);
  const request = {
    features,
    shading: colouring.by === "feature" ? colouring.column : null,
    labelling: colouring.by === "class" ? colouring.column : null,
    scale,
    most,
  };
  const { data: shown, error } = useLayer(layers.shown, request, colouring.by);
  const { data: selected } = useLayer(layers.selected, request, colouring.by);
  const clouds: Clouds | undefined = shown && {
    shown: shown.cloud,
    selected: layers.selected && selected?.of === shown.of ? selected.cloud : null,
    colouredBy: shown.by === "class" || shown.by === "feature" ? shown.by : "selection",
  };
  return { clouds, error };
}

export function cellAt({ images, labels }: Cloud, point: number) {
  let end = 0;
  for (const { name, points } of images) {
    end += points;
    if (point < end) return { image: name, label: labels[point] ?? 0 };
  }
}
