/** Which tiles a view needs, and keeping them on the graphics card. */

import type { Device, Texture } from "@luma.gl/core";
import { reportError } from "../api/queries";
import { type Box, type Level, overlap } from "./geometry";

/** One plane of a pyramid: all that drawing knows of where pixels come from. */
export interface TileSource {
  id: string;
  levels: Level[];
  tileSize: number;
  /** Pixels of its neighbours on each side of a tile. */
  border: number;
  load(level: number, column: number, row: number): Promise<Float32Array | Uint32Array>;
}

/** A part of the image, and the texels of a tile that cover it. */
export interface Patch {
  box: Box;
  texture: Texture;
  texels: Box;
}

interface Tile {
  source: TileSource;
  place: [level: number, column: number, row: number];
  width: number;
  height: number;
}

/** A browser opens six connections to a server, and selections must not queue behind tiles. */
const MOST_LOADING = 4;
const MOST_KEPT = 384;
const RETRY_MS = 10_000;
/** While more tiles are to come, those that have come are drawn only this often: a frame holds up the rest. */
const DRAW_MS = 250;

/** The coarsest level whose pixels are at most √2 screen pixels wide. */
export function levelFor(levels: Level[], screenPixelsPerPixel: number): number {
  const coarsest = levels.findLastIndex((level) => level.scale_x * screenPixelsPerPixel <= Math.SQRT2);
  return Math.max(coarsest, 0);
}

export class TileCache {
  /** Least recently drawn first. */
  private textures = new Map<string, Texture>();
  private drawn = new Set<string>();
  private wanted = new Map<string, Tile>();
  private queue: [string, Tile][] = [];
  private loading = new Set<string>();
  private failed = new Map<string, number>();
  private due?: ReturnType<typeof setTimeout>;

  constructor(private onArrival: () => void) {}

  /** Patches that cover a box without overlap. Coarser tiles stand in for those that have yet to come. */
  cover(source: TileSource, level: number, box: Box, want = true): Patch[] {
    const { levels, tileSize, border } = source;
    if (!levels[level]) return [];
    const { width, height, scale_x: sx, scale_y: sy } = levels[level];
    const first = (edge: number, scale: number) => Math.max(Math.floor((edge + 0.5) / scale / tileSize), 0);
    const patches: Patch[] = [];
    for (let row = first(box[1], sy); row <= first(box[3], sy) && row * tileSize < height; row++) {
      for (let column = first(box[0], sx); column <= first(box[2], sx) && column * tileSize < width; column++) {
        const [left, top] = [column * tileSize, row * tileSize];
        const [right, bottom] = [Math.min(left + tileSize, width), Math.min(top + tileSize, height)];
        const part = overlap(box, [left * sx - 0.5, top * sy - 0.5, right * sx - 0.5, bottom * sy - 0.5]);
        if (!part) continue;
        const key = `${source.id} ${level} ${column} ${row}`;
        const texture = this.use(key);
        if (texture) {
          const u = (x: number) => (x + 0.5) / sx - left + border;
          const v = (y: number) => (y + 0.5) / sy - top + border;
          patches.push({ box: part, texture, texels: [u(part[0]), v(part[1]), u(part[2]), v(part[3])] });
          continue;
        }
        const size = { width: right - left + 2 * border, height: bottom - top + 2 * border };
        if (want) this.wanted.set(key, { source, place: [level, column, row], ...size });
        patches.push(...this.cover(source, level + 1, part, false));
      }
    }
    return patches;
  }

  /** Call after each frame. Loads what that frame lacked, coarse tiles first, and says whether any is to come. */
  finishFrame(device: Device): boolean {
    const due = [...this.wanted].filter(([key]) => (this.failed.get(key) ?? 0) < Date.now());
    // A place's channels load together, so that it does not appear one colour at a time.
    due.sort(([, { place: a }], [, { place: b }]) => b[0] - a[0] || a[2] - b[2] || a[1] - b[1]);
    this.queue = due.filter(([key]) => !this.loading.has(key));
    this.loadNext(device);
    for (const [key, texture] of this.textures) {
      if (this.textures.size <= MOST_KEPT || this.drawn.has(key)) break;
      texture.destroy();
      this.textures.delete(key);
    }
    this.wanted.clear();
    this.drawn.clear();
    return due.length > 0;
  }

  private use(key: string): Texture | undefined {
    const texture = this.textures.get(key);
    if (texture) {
      this.textures.delete(key);
      this.textures.set(key, texture);
      this.drawn.add(key);
    }
    return texture;
  }

  private loadNext(device: Device): void {
    for (const [key, tile] of this.queue.splice(0, MOST_LOADING - this.loading.size)) this.load(device, key, tile);
  }

  private async load(device: Device, key: string, { source, place, width, height }: Tile): Promise<void> {
    this.loading.add(key);
    try {
      const data = await source.load(...place);
      const format = data instanceof Float32Array ? "r32float" : "r32uint";
      const filter = format === "r32float" && device.isTextureFormatFilterable(format) ? "linear" : "nearest";
      const sampler = { minFilter: filter, magFilter: filter } as const;
      this.textures.set(key, device.createTexture({ data, width, height, format, sampler }));
    } catch (error) {
      this.failed.set(key, Date.now() + RETRY_MS);
      reportError(error);
    }
    this.loading.delete(key);
    this.loadNext(device);
    if (this.loading.size === 0) this.announce();
    else this.due ??= setTimeout(() => this.announce(), DRAW_MS);
  }

  private announce(): void {
    clearTimeout(this.due);
    this.due = undefined;
    this.onArrival();
  }
}
