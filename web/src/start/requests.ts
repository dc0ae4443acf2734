/** Asking the server about files. Unlike a study's data, the answers follow no revision. */

import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { api, body, type Schemas } from "../api/client";
import { withFieldNames } from "../shared/format";

export type Reading = Schemas["Reading"];

/** The caller shows a refusal. */
export function useAnswer<Body>(
  key: unknown[],
  request: (signal: AbortSignal) => Promise<{ data?: Body }>,
  enabled = true,
) {
  return useQuery({
    queryKey: ["start", ...key],
    queryFn: ({ signal }) => body(request(signal)),
    enabled,
    gcTime: 0,
    placeholderData: keepPreviousData,
    meta: { quiet: true },
  });
}

export const useSurroundings = () => useAnswer(["surroundings"], () => api.GET("/api/start")).data;

export const about = ({ id }: Reading) => ({ path: { reading: id } });

export function thumbnailUrl({ id }: Reading, image: string, channel?: string): string {
  return `api/start/readings/${id}/thumbnail?${new URLSearchParams({ image, ...(channel && { channel }) })}`;
}

export const fileName = (path: string) => path.split(/[/\\]/).at(-1) ?? path;

/** The fields of the page, by the option of the command line that each stands for. */
export const FIELDS = {
  samples: "Plate map",
  markers: "Marker list",
  mask: "Masks",
  channels: "Channel names",
  "pixel-size": "Pixel size",
  pattern: "Pattern of file names",
  nuclei: "Nuclei",
  "cell-channel": "Cell bodies",
  segmenter: "Method",
  features: "Measurements",
  diameter: "Diameter",
  "min-diameter": "Smallest",
  "max-diameter": "Largest",
  "cell-radius": "Reach",
} as const;

export const inPageWords = (message: string) => withFieldNames(message, FIELDS);
