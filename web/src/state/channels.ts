/** The channels on show. They are kept by name, so they stay as the viewer moves between images. */

import { useQueries } from "@tanstack/react-query";
import { useCallback, useMemo } from "react";
import { api, body, type Schemas } from "../api/client";
import { useRevision } from "../api/queries";
import { useImage } from "../api/study";
import { CHANNEL_COLOURS, cycle } from "../shared/palettes";
import { type Cell, type Channel, setView, useView } from "./view";

type ImageInfo = Schemas["ImageInfo"];

const RGB_COLOURS = ["#ff0000", "#00ff00", "#0000ff"];
/** More than three colours soon add up to white, but a short panel is meant to be seen whole. */
const firstShown = (count: number) => (count <= 5 ? count : 3);
/** Cell Painting's dyes all fill the cytoplasm, and at full strength would add up to white there. */
const CROWDED_OPACITY = 0.4;
/** Further rounds of the nuclear stain, and the blanks of cyclic imaging. */
const UNINFORMATIVE = /dapi|hoechst|dna|blank|empty|background|control|autofl|^(af|bg|a)[ _-]?\d*$/i;

const styled = (name: string, colour: string): Channel => ({ name, colour, range: null, opacity: 1, visible: true });

function defaultChannels({ channels, nuclear_channel: nuclear, rgb }: ImageInfo): Channel[] {
  if (rgb) return channels.slice(0, 3).map((name, index) => styled(name, cycle(RGB_COLOURS, index)));
  if (channels.length === 1) return channels.map((name) => styled(name, "#ffffff"));
  const rank = (name: string) => (name === nuclear ? 0 : UNINFORMATIVE.test(name) ? 2 : 1);
  const first = channels.toSorted((a, b) => rank(a) - rank(b)).slice(0, firstShown(channels.length));
  const opacity = (index: number) => (first.length > 4 && index > 0 ? CROWDED_OPACITY : 1);
  return first.map((name, index) => ({ ...styled(name, cycle(CHANNEL_COLOURS, index)), opacity: opacity(index) }));
}

/** The present image's listed channels, some of which may be switched off, and ways to change them. */
export function useChannels() {
  const image = useImage().data;
  const chosen = useView((view) => view.channels);
  const channels = useMemo(() => {
    const own = chosen?.filter((channel) => image?.channels.includes(channel.name));
    return own && (own.length > 0 || chosen?.length === 0) ? own : image ? defaultChannels(image) : [];
  }, [chosen, image]);

  /** Change a channel, and list it if it was not. Null takes it off the list. */
  const setChannel = useCallback(
    (name: string, change: Partial<Channel> | null) =>
      setView((view) => {
        const listed = view.channels?.some((one) => image?.channels.includes(one.name)) ? view.channels : channels;
        if (!change) return { channels: listed.filter((one) => one.name !== name) };
        if (listed.some((one) => one.name === name)) {
          return { channels: listed.map((one) => (one.name === name ? { ...one, ...change } : one)) };
        }
        const free = CHANNEL_COLOURS.find((colour) => listed.every((one) => one.colour !== colour));
        return { channels: [...listed, { ...styled(name, free ?? cycle(CHANNEL_COLOURS, listed.length)), ...change }] };
      }),
    [channels, image],
  );
  return { channels, setChannel };
}

const replies = <Data>(results: { data: Data | undefined }[]) => results.map((result) => result.data);

/** The histogram and automatic range of each of these channels of the present image, as they arrive. */
export function useContrasts(channels: { name: string }[]) {
  const image = useImage().data;
  const revision = useRevision("data");
  return useQueries({
    combine: replies<Schemas["Contrast"]>,
    queries: channels.map(({ name }) => {
      const query = { image: image?.name ?? "", channel: image?.channels.indexOf(name) ?? -1 };
      return {
        queryKey: ["contrast", query, revision],
        queryFn: () => body(api.GET("/api/image/contrast", { params: { query } })),
        enabled: query.channel >= 0,
        gcTime: Infinity,
      };
    }),
  });
}

/** The `src` of a picture of one cell, `size` pixels square, with its outline. */
export function cropUrl({ image, label }: Cell, channels: Schemas["ChannelStyle"][], size = 128): string {
  const query = { image, label: String(label), size: String(size), channels: JSON.stringify(channels) };
  return `api/crop?${new URLSearchParams(query)}`;
}
