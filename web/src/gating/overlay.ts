/** What the image shows while a marker is being gated. */

import { useEffect, useEffectEvent } from "react";
import type { Recipe } from "../api/client";
import { useImage } from "../api/study";
import { useChannels } from "../state/channels";
import { combine, select } from "../state/selection";
import { type Channel, getView, setView } from "../state/view";

const MARKER_COLOUR = "#00e070";
const NUCLEAR_COLOUR = "#3d6bff";

/** The positive cells are the selection, so every other view follows the threshold too. */
export function selectPositives(feature: string, threshold: number, saved: boolean, image: string | null): void {
  // A range includes its limit, and a gate does not.
  const low = threshold + Math.max(Math.abs(threshold) * Number.EPSILON, Number.MIN_VALUE);
  const above: Recipe = saved ? { kind: "gated", feature, positive: true } : { kind: "range", feature, low };
  select(image ? combine("intersection", { kind: "image", image }, above) : above, "replace", "gating");
}

/** The marker over the nuclei, with the user's own colours and ranges where there are any. */
export function useMarkerChannels(marker: string | undefined): Channel[] {
  const image = useImage().data;
  const { channels } = useChannels();
  const nuclear = image?.nuclear_channel;
  const colour = (name: string) => image?.rgb && !image.attached_channels.includes(name);
  const names = image?.channels.filter((name) => colour(name) || name === marker || name === nuclear) ?? [];
  return names.map((name) => {
    const usual = { name, colour: name === marker ? MARKER_COLOUR : NUCLEAR_COLOUR, range: null, opacity: 1 };
    return { ...usual, ...channels.find((one) => one.name === name), visible: true };
  });
}

/** Shows only the marker and the nuclei, and brings the other channels back afterwards. */
export function useSolo(marker: string | undefined): void {
  const { channels } = useChannels();
  const solo = useMarkerChannels(marker);
  const begin = useEffectEvent(() => {
    const before = getView().channels ?? channels;
    const among = (some: Channel[], { name }: Channel) => some.find((one) => one.name === name);
    const added = solo.filter((one) => !among(before, one));
    setView({ channels: [...before.map((one) => ({ ...one, visible: Boolean(among(solo, one)) })), ...added] });
    return () =>
      setView((view) => ({
        // An added channel whose range the user has set is worth keeping.
        channels:
          view.channels
            ?.filter((one) => !among(added, one) || one.range)
            .map((one) => ({ ...one, visible: among(before, one)?.visible ?? (one.visible && !among(added, one)) })) ??
          null,
      }));
  });
  const present = solo.some(({ name }) => name === marker) ? marker : undefined;
  useEffect(() => (present ? begin() : undefined), [present]);
}
