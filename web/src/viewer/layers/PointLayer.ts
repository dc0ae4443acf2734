/** Cells as points at their centres or, while too many are in sight, as a picture of their density. */

import type { UpdateParameters } from "@deck.gl/core";
import { Buffer, type RenderPass, type Texture } from "@luma.gl/core";
import { type Box, padded } from "../geometry";
import { ROLES_GLSL, Role } from "../paint";
import { ShaderLayer } from "./ShaderLayer";

export interface Points {
  /** x and y of each. */
  centres: Float32Array;
  /** Red, green, blue and role of each. */
  paints: Uint8Array;
}

interface Props {
  points: Points;
  bounds: Box;
  diameter: number;
  /** The least width of a point, in screen pixels. */
  least: number;
  /** How many may be drawn one by one. */
  most: number;
  strength: number;
}

const BINS = 1024;
const WIDEST = 28;
const FAINT = 0.3;

const VERTEX = `#version 300 es
${ROLES_GLSL}
in vec2 centre;
in vec4 paint;
out vec4 ink;
out float ringed;
void main() {
  float alpha = given.opacity * (roleOf(paint) == REST ? ${FAINT} : 1.0);
  ringed = float(roleOf(paint) == SELECTED && given.size >= 5.0);
  ink = ringed > 0.0 ? vec4(paint.rgb, 1.0) : vec4(paint.rgb * alpha, alpha);
  gl_Position = vec4((2.0 * (centre - given.seen.xy) / (given.seen.zw - given.seen.xy) - 1.0) * vec2(1, -1), 0, 1);
  gl_PointSize = given.size + 1.0;
}`;

const FRAGMENT = `#version 300 es
precision highp float;
in vec4 ink;
in float ringed;
out vec4 colour;
void main() {
  float depth = (0.5 - length(gl_PointCoord - 0.5)) * (given.size + 1.0);
  colour = mix(ink, vec4(1.0), ringed * clamp(2.2 - depth, 0.0, 1.0)) * clamp(depth, 0.0, 1.0);
}`;

const DENSITY_FRAGMENT = `#version 300 es
precision highp float;
uniform sampler2D tile;
in vec2 texel;
out vec4 colour;
void main() {
  colour = texture(tile, texel) * given.opacity;
}`;

export class PointLayer extends ShaderLayer<Props> {
  static layerName = "PointLayer";

  updateState({ props, oldProps }: UpdateParameters<this>): void {
    if (props.points !== oldProps.points) this.discard("density picture");
  }

  draw({ renderPass }: { renderPass: RenderPass }): void {
    const { points, bounds, diameter, least, most, strength: opacity } = this.props;
    const size = Math.min(Math.max(diameter * this.scale, least), WIDEST);
    const inSight = within(points, padded(this.seen, size / this.scale), most);
    if (!inSight) {
      const texture = this.own("density picture", () => this.densityTexture());
      const model = this.patchModel("density", { opacity: "f32" }, DENSITY_FRAGMENT);
      this.drawPatches(model, renderPass, [{ box: bounds, texture, texels: [0, 0, 1, 1] }], { opacity });
    } else if (inSight.centres.length > 0) {
      const model = this.model(
        "points",
        { seen: "vec4<f32>", size: "f32", opacity: "f32" },
        {
          vs: VERTEX,
          fs: FRAGMENT,
          topology: "point-list",
          bufferLayout: [
            { name: "centre", format: "float32x2" },
            { name: "paint", format: "unorm8x4" },
          ],
        },
      );
      model.setAttributes({
        centre: this.upload("centres", inSight.centres),
        paint: this.upload("paints", inSight.paints),
      });
      model.setVertexCount(inSight.centres.length / 2);
      this.drawModel(model, renderPass, { seen: this.seen, size: size * devicePixelRatio, opacity });
    }
  }

  private upload(name: string, data: Float32Array | Uint8Array): Buffer {
    const props = { byteLength: 8 * this.props.most, usage: Buffer.VERTEX | Buffer.COPY_DST };
    const buffer = this.own(name, () => this.context.device.createBuffer(props));
    buffer.write(data);
    return buffer;
  }

  private densityTexture(): Texture {
    const { device } = this.context;
    const texture = device.createTexture({
      data: density(this.props.points, this.props.bounds),
      width: BINS,
      height: BINS,
      mipLevels: device.getMipLevelCount(BINS, BINS),
      sampler: { minFilter: "linear", magFilter: "linear", mipmapFilter: "linear" },
    });
    texture.generateMipmapsWebGL();
    return texture;
  }
}

/** The points to draw in a box, or null if there are more than `most`. */
function within({ centres, paints }: Points, [left, top, right, bottom]: Box, most: number): Points | null {
  const words = new Uint32Array(paints.buffer, paints.byteOffset, paints.length / 4);
  const room = Math.min(most, words.length);
  const [places, inks] = [new Float32Array(2 * room), new Uint32Array(room)];
  let count = 0;
  for (let cell = 0; cell < words.length; cell++) {
    const x = centres[2 * cell] ?? Number.NaN;
    const y = centres[2 * cell + 1] ?? Number.NaN;
    if (!(x >= left && x <= right && y >= top && y <= bottom) || paints[4 * cell + 3] === Role.HIDDEN) continue;
    if (count === most) return null;
    places[2 * count] = x;
    places[2 * count + 1] = y;
    inks[count++] = words[cell] ?? 0;
  }
  return { centres: places.subarray(0, 2 * count), paints: new Uint8Array(inks.buffer, 0, 4 * count) };
}

/** Each bin has the mean colour of its cells, and is the more opaque the more of them it has. */
function density({ centres, paints }: Points, [left, top, right, bottom]: Box): Uint8Array {
  const sums = new Float32Array(4 * BINS * BINS);
  for (let cell = 0; cell < centres.length / 2; cell++) {
    const column = Math.floor((((centres[2 * cell] ?? Number.NaN) - left) / (right - left)) * BINS);
    const row = Math.floor((((centres[2 * cell + 1] ?? Number.NaN) - top) / (bottom - top)) * BINS);
    const role = paints[4 * cell + 3];
    if (!(column >= 0 && column < BINS && row >= 0 && row < BINS) || role === Role.HIDDEN) continue;
    const bin = 4 * (row * BINS + column);
    const weight = role === Role.REST ? FAINT / 2 : 1;
    for (let part = 0; part < 4; part++) {
      sums[bin + part] = (sums[bin + part] ?? 0) + weight * (part < 3 ? (paints[4 * cell + part] ?? 0) : 255);
    }
  }
  const picture = new Uint8Array(sums.length);
  for (let bin = 0; bin < sums.length; bin += 4) {
    const count = (sums[bin + 3] ?? 0) / 255;
    const share = count && (1 - Math.exp(-1.5 * count)) / count;
    for (let part = 0; part < 4; part++) picture[bin + part] = share * (sums[bin + part] ?? 0);
  }
  return picture;
}
