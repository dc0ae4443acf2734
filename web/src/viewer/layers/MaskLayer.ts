/** Cells as their masks have them, coloured through a table on the graphics card. */

import type { UpdateParameters } from "@deck.gl/core";
import type { RenderPass } from "@luma.gl/core";
import { type Box, overlap } from "../geometry";
import { type Paint, ROLES_GLSL, TABLE_WIDTH } from "../paint";
import { levelFor, type TileSource } from "../tiles";
import { ShaderLayer } from "./ShaderLayer";

export interface MaskProps {
  source: TileSource;
  paint: Paint;
  bounds: Box;
  diameter: number;
  filled: boolean;
  dimmed: boolean;
  strength: number;
  /** The number of the cell under the pointer, or 0. */
  hovered: number;
}

const FRAGMENT = `#version 300 es
precision highp float;
precision highp int;
${ROLES_GLSL}
uniform highp usampler2D tile;
uniform sampler2D paints;
in vec2 texel;
out vec4 colour;

uint cellAt(vec2 at) {
  return texelFetch(tile, clamp(ivec2(floor(at)), ivec2(0), textureSize(tile, 0) - 1), 0).r;
}

void main() {
  vec2 line = fwidth(texel) * given.lineWidth, across = vec2(line.x, 0.0), down = vec2(0.0, line.y);
  uint cell = cellAt(texel);
  vec4 behind = vec4(0.0, 0.0, 0.0, given.dimming);
  colour = behind;
  if (cell == 0u) return;
  // The first entry is for objects that the cell table does not have, whose top bit is set.
  int entry = cell >= 0x80000000u ? 0 : int(cell);
  vec4 paint = texelFetch(paints, ivec2(entry % ${TABLE_WIDTH}, entry / ${TABLE_WIDTH}), 0);
  int role = roleOf(paint);
  bool edge = cellAt(texel - across) != cell || cellAt(texel + across) != cell
    || cellAt(texel - down) != cell || cellAt(texel + down) != cell;

  vec3 ink = paint.rgb;
  float alpha = 0.0;
  if (role >= COLOURED) {
    // Outlines would be all there is of small cells, so these are filled.
    alpha = given.opacity * (edge ? 1.0 : max(max(given.filled, 1.0 - given.large), role == SELECTED ? 0.3 : 0.0));
    if (edge) ink *= 1.0 - 0.45 * given.filled * given.large;
    if (edge && role == SELECTED) {
      ink = mix(paint.rgb, mix(paint.rgb, vec3(1.0), given.rim), given.large);
      alpha = 1.0;
    }
  } else if (role != HIDDEN) {
    alpha = given.opacity * (role == PLAIN ? 0.5 : 0.4) * max(given.filled, edge ? given.roomy : 0.0);
  }
  if (edge && cell == given.hovered) {
    ink = vec3(1.0);
    alpha = 1.0;
  }
  colour = vec4(ink * alpha, alpha) + (role <= REST ? (1.0 - alpha) * behind : vec4(0.0));
}`;

const UNIFORMS = {
  ...({ lineWidth: "f32", dimming: "f32", opacity: "f32", filled: "f32" } as const),
  ...({ large: "f32", roomy: "f32", rim: "f32", hovered: "u32" } as const),
};

const DIMMING = 0.75;

const between = (value: number, from: number, to: number) => Math.min(Math.max((value - from) / (to - from), 0), 1);

export class MaskLayer extends ShaderLayer<MaskProps> {
  static layerName = "MaskLayer";

  updateState({ props, oldProps }: UpdateParameters<this>): void {
    if (props.paint !== oldProps.paint) this.discard("paints");
  }

  draw({ renderPass }: { renderPass: RenderPass }): void {
    const { source, paint, bounds, diameter, filled, dimmed, strength, hovered, frame } = this.props;
    const cellWidth = diameter * this.scale;
    const roomy = between(cellWidth, 12, 24); // Any closer, plain outlines would hide the image.
    const box = overlap(this.seen, bounds);
    if (!box || !(roomy || filled || dimmed || paint.hasColour)) return;
    const { table: data } = paint;
    const size = { width: TABLE_WIDTH, height: data.length / 4 / TABLE_WIDTH };
    const model = this.patchModel("mask", UNIFORMS, FRAGMENT);
    model.setBindings({ paints: this.own("paints", () => this.context.device.createTexture({ data, ...size })) });
    const patches = frame.tiles.cover(source, levelFor(source.levels, this.scale * devicePixelRatio), box);
    this.drawPatches(model, renderPass, patches, {
      lineWidth: Math.round(devicePixelRatio * (cellWidth > 60 ? 2 : 1)),
      dimming: dimmed ? DIMMING : 0,
      opacity: strength,
      filled: Number(filled),
      large: between(cellWidth, 5, 9),
      roomy,
      rim: Number(paint.hasLegend),
      hovered,
    });
  }
}
