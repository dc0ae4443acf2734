/** The image. Channels are drawn one over another, so there may be any number, and each loads by itself. */

import type { RenderPass, RenderPipelineParameters } from "@luma.gl/core";
import { rgb } from "../../shared/palettes";
import type { Blending } from "../../state/view";
import { type Box, overlap } from "../geometry";
import { levelFor, type TileSource } from "../tiles";
import { OVER, ShaderLayer } from "./ShaderLayer";

export interface DrawnChannel {
  source: TileSource;
  colour: string;
  range: [number, number];
  opacity: number;
}

const FRAGMENT = `#version 300 es
precision highp float;
uniform highp sampler2D tile;
in vec2 texel;
out vec4 colour;

float strengthAt(vec2 at) {
  float value = textureLod(tile, at / vec2(textureSize(tile, 0)), 0.0).r;
  return value > given.low ? min((value - given.low) / given.span, 1.0) : 0.0; // NaN is 0.
}

void main() {
  vec2 width = fwidth(texel), reach = width / 4.0;
  // Enlarged pixels stay square, with edges that are smooth over one screen pixel.
  vec2 edge = round(texel);
  float strength = strengthAt(edge + clamp((texel - edge) / min(width, 1.0), -0.5, 0.5));
  if (width.x > 2.0) { // Smaller than the last level, as in the overview, one sample would sparkle.
    vec2 turned = vec2(reach.x, -reach.y);
    strength = strengthAt(texel + reach) + strengthAt(texel - reach);
    strength = (strength + strengthAt(texel + turned) + strengthAt(texel - turned)) / 4.0;
  }
  colour = mix(vec4(given.paper), given.full, strength * given.opacity);
}`;

const UNIFORMS = { full: "vec4<f32>", paper: "f32", low: "f32", span: "f32", opacity: "f32" } as const;

const REPLACE: RenderPipelineParameters = { ...OVER, blendColorDstFactor: "zero" };

/** Light adds up on black, paint covers what is below, and stains darken white paper. */
const MODES: Record<Blending, { paper: number; covers: number; parameters: RenderPipelineParameters }> = {
  additive: { paper: 0, covers: 0, parameters: OVER },
  alpha: { paper: 0, covers: 1, parameters: OVER },
  multiply: { paper: 1, covers: 1, parameters: { ...REPLACE, blendColorSrcFactor: "dst" } },
};

export class ChannelLayer extends ShaderLayer<{ channels: DrawnChannel[]; blending: Blending; bounds: Box }> {
  static layerName = "ChannelLayer";

  draw({ renderPass }: { renderPass: RenderPass }): void {
    const { channels, blending, bounds, frame } = this.props;
    const { paper, covers, parameters } = MODES[blending];
    const box = overlap(this.seen, bounds);
    const model = this.patchModel("channel", UNIFORMS, FRAGMENT);
    if (!box) return;
    for (const [index, { source, colour, range, opacity }] of channels.entries()) {
      frame.tiles.cover(source, source.levels.length - 1, box); // So that there is always something to stand in.
      const patches = frame.tiles.cover(source, levelFor(source.levels, this.scale * devicePixelRatio), box);
      const full = [...rgb(colour).map((byte) => byte / 255), covers];
      const span = Math.max(range[1] - range[0], 1e-30);
      model.setParameters(index === 0 ? REPLACE : parameters);
      this.drawPatches(model, renderPass, patches, { full, paper, low: range[0], span, opacity });
    }
  }
}
