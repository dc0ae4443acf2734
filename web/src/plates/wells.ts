/** The well on show is that of the viewer's image, so that every view agrees on it. */

import type { Recipe } from "../api/client";
import { type ImageList, perList, useImageName, useImages } from "../api/study";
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

function siteAt(images: ImageList, at: number) {
  const [name, well] = [images.name[at], images.well[at]];
  if (!name || !well) return undefined;
  const [plate, time, site] = [images.plate[at] ?? UNNAMED, images.time[at] ?? null, images.site[at]];
  return { name, plate, well, time, site, has_pixels: images.has_pixels[at] };
}

/** For each plate and time point, the places of its images in the list. */
const byPlate = perList((images) => {
  const plates = new Map<string, Map<string | null, number[]>>();
  images.well.forEach((well, at) => {
    if (!well) return;
    const [plate, time] = [images.plate[at] ?? UNNAMED, images.time[at] ?? null];
    const times = plates.get(plate) ?? new Map<string | null, number[]>();
    const own = times.get(time) ?? [];
    if (own.push(at) === 1) plates.set(plate, times.set(time, own));
  });
  return plates;
});

const firstSites = perList((images) =>
  [...byPlate(images).values()].flatMap((times) => [...times.values()].flatMap(([at = 0]) => siteAt(images, at) ?? [])),
);

export function useWells() {
  const images = useImages();
  const image = useImageName();
  const plates = images ? firstSites(images) : [];
  function sitesOf({ plate, well, time }: WellPlace) {
    if (!images) return [];
    const own = byPlate(images).get(plate)?.get(time) ?? [];
    return own.filter((at) => images.well[at] === well).flatMap((at) => siteAt(images, at) ?? []);
  }
  const here = (images && siteAt(images, images.places.get(image ?? "") ?? -1)) ?? plates[0];

  /** Show a well's first site, and select the cells of all its sites. */
  const openWell = (place: WellPlace) => selectImages(sitesOf(place).map(({ name }) => name));

  /** Stay in the same well, if that plate has it. */
  function openPlate(first: (typeof plates)[number]) {
    showImage((sitesOf({ ...first, well: here?.well ?? "" })[0] ?? first).name);
  }
  return { ready: images !== undefined, plates, here, sites: here ? sitesOf(here) : [], openWell, openPlate };
}
