/** The well on show is that of the viewer's image, so that every view agrees on it. */

import { useMemo } from "react";
import type { Recipe } from "../api/client";
import { useImageName, useStudy } from "../api/study";
import { showImage } from "../state/camera";
import { select } from "../state/selection";

export interface Place {
  plate: string;
  time: string | null;
}

export interface WellPlace extends Place {
  well: string;
}

/** What the server calls the one plate of a table that has wells but no plates. */
const UNNAMED = "plate";

export const plateKey = ({ plate, time }: Place) => JSON.stringify([plate, time]);
export const plateTitle = ({ plate, time }: Place) => (time ? `${plate}, time ${time}` : plate);

/** Show the first of some images, and select the cells of all. */
export function selectImages(images: string[]): void {
  if (!images[0]) return;
  showImage(images[0]);
  select({ kind: "combined", operation: "union", parts: images.map((image): Recipe => ({ kind: "image", image })) });
}

export function useWells() {
  const study = useStudy();
  const image = useImageName();
  const { sites, plates } = useMemo(() => {
    const sites = (study?.images ?? []).flatMap(({ plate, well, ...site }) =>
      well ? [{ ...site, well, plate: plate ?? UNNAMED }] : [],
    );
    return { sites, plates: [...new Map(sites.toReversed().map((site) => [plateKey(site), site])).values()].reverse() };
  }, [study]);
  const sitesOf = ({ plate, well, time }: WellPlace) =>
    sites.filter((site) => site.well === well && site.plate === plate && site.time === time);
  const here = sites.find(({ name }) => name === image) ?? sites[0];

  /** Show a well's first site, and select the cells of all its sites. */
  const openWell = (place: WellPlace) => selectImages(sitesOf(place).map(({ name }) => name));

  /** Stay in the same well, if that plate has it. */
  function openPlate(first: (typeof plates)[number]) {
    showImage((sitesOf({ ...first, well: here?.well ?? "" })[0] ?? first).name);
  }
  return { ready: study !== undefined, plates, here, sites: here ? sitesOf(here) : [], openWell, openPlate };
}
