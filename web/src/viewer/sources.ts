/** The server's pyramids as tile sources. */

import { api, body, type Schemas } from "../api/client";
import type { TileSource } from "./tiles";

const ARRAYS = { uint8: Uint8Array, uint16: Uint16Array, float32: Float32Array };

/** Every pixel type becomes float, which holds 16 bits exactly and can be filtered by the graphics card. */
export function channelSource(image: Schemas["ImageInfo"], name: string, revision: string): TileSource {
  const channel = image.channels.indexOf(name);
  return {
    id: JSON.stringify([image.name, channel, revision]),
    levels: image.levels,
    tileSize: image.tile_size,
    border: 0,
    async load(level, column, row) {
      const query = { image: image.name, level, column, row, channel };
      const bytes = await body(api.GET("/api/image/tile", { params: { query }, parseAs: "arrayBuffer" }));
      return new Float32Array(new ARRAYS[image.tile_type](bytes));
    },
  };
}

export function maskSource(image: Schemas["ImageInfo"], compartment: string, revision: string): TileSource {
  return {
    id: JSON.stringify([image.name, compartment, revision]),
    levels: image.mask_levels,
    tileSize: image.tile_size,
    border: 1,
    async load(level, column, row) {
      const query = { image: image.name, level, column, row, compartment };
      return new Uint32Array(
        await body(api.GET("/api/image/cell-tile", { params: { query }, parseAs: "arrayBuffer" })),
      );
    },
  };
}
