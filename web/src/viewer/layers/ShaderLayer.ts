/** What the viewer's layers share: one small shader each, and places worked out here in double precision. */

import { Layer, type LayerContext } from "@deck.gl/core";
import type { RenderPass, RenderPipelineParameters } from "@luma.gl/core";
import { Model, type ModelProps } from "@luma.gl/engine";
import type { Box } from "../geometry";
import type { Patch, TileCache } from "../tiles";

export interface Frame {
  tiles: TileCache;
  /** Asks for another frame. */
  again: () => void;
}

type Uniforms = Record<string, number | number[]>;
type UniformTypes = Record<string, keyof typeof GLSL_TYPES>;

const GLSL_TYPES = { f32: "float", u32: "highp uint", "vec4<f32>": "vec4" };

/** Colours are premultiplied, and the canvas stays opaque. */
export const OVER: RenderPipelineParameters = {
  blend: true,
  blendColorOperation: "add",
  blendAlphaOperation: "add",
  blendColorSrcFactor: "one",
  blendColorDstFactor: "one-minus-src-alpha",
  blendAlphaSrcFactor: "zero",
  blendAlphaDstFactor: "one",
  depthCompare: "always",
  depthWriteEnabled: false,
};

const PATCH_VERTEX = `#version 300 es
out vec2 texel;
void main() {
  vec2 corner = vec2(gl_VertexID & 1, gl_VertexID >> 1);
  texel = mix(given.texels.xy, given.texels.zw, corner);
  gl_Position = vec4(mix(given.place.xy, given.place.zw, corner), 0.0, 1.0);
}`;

export abstract class ShaderLayer<Props extends object> extends Layer<Props & { frame: Frame }> {
  static layerName = "ShaderLayer";
  declare state: { owned: Map<string, { destroy(): void }> };

  initializeState(): void {
    this.state.owned = new Map();
  }

  finalizeState(context: LayerContext): void {
    for (const resource of this.state.owned.values()) resource.destroy();
    super.finalizeState(context);
  }

  /** Something on the graphics card that is made when first needed, and lives until `discard` or the layer's end. */
  protected own<Resource extends { destroy(): void }>(name: string, make: () => Resource): Resource {
    if (!this.state.owned.has(name)) this.state.owned.set(name, make());
    return this.state.owned.get(name) as Resource;
  }

  protected discard(name: string): void {
    this.state.owned.get(name)?.destroy();
    this.state.owned.delete(name);
  }

  /** The shaders see the uniforms as the block `given`. */
  protected model(name: string, uniformTypes: UniformTypes, props: ModelProps): Model {
    return this.own(name, () => {
      const fields = Object.entries(uniformTypes).map(([field, type]) => `${GLSL_TYPES[type]} ${field};`);
      const block = `layout(std140) uniform givenUniforms {\n${fields.join("\n")}\n} given;`;
      const modules = [{ name: "given", vs: block, fs: block, uniformTypes }];
      return new Model(this.context.device, { id: name, modules, parameters: OVER, ...props });
    });
  }

  /** A model that draws patches. Its fragment shader gets `texel` and the texture `tile`. */
  protected patchModel(name: string, uniformTypes: UniformTypes, fs: string): Model {
    const types: UniformTypes = { place: "vec4<f32>", texels: "vec4<f32>", ...uniformTypes };
    return this.model(name, types, { vs: PATCH_VERTEX, fs, topology: "triangle-strip", vertexCount: 4 });
  }

  protected drawPatches(model: Model, pass: RenderPass, patches: Patch[], uniforms: Uniforms): void {
    const [left, top, right, bottom] = this.seen;
    const x = (at: number) => (2 * (at - left)) / (right - left) - 1;
    const y = (at: number) => 1 - (2 * (at - top)) / (bottom - top);
    for (const { box, texture, texels } of patches) {
      model.setBindings({ tile: texture });
      this.drawModel(model, pass, { ...uniforms, texels, place: [x(box[0]), y(box[1]), x(box[2]), y(box[3])] });
    }
  }

  protected drawModel(model: Model, pass: RenderPass, given: Uniforms): void {
    model.shaderInputs.setProps({ given });
    if (!model.draw(pass) && model.pipeline.linkStatus === "pending") this.props.frame.again();
  }

  protected get seen(): Box {
    return this.context.viewport.getBounds();
  }

  /** Screen pixels per image pixel, in CSS pixels. */
  protected get scale(): number {
    return this.context.viewport.scale;
  }
}
