/** The canvas: deck.gl with the image, the overview inset and the marks over them. It keeps the view's camera. */

import { Deck, LinearInterpolator, OrthographicView, type OrthographicViewState } from "@deck.gl/core";
import type { Device } from "@luma.gl/core";
import type { Schemas } from "../api/client";
import { reportError } from "../api/queries";
import { type Camera, getView, setView, useView, type View } from "../state/view";
import { type Box, fit, type Size, toImage } from "./geometry";
import { ChannelLayer, type DrawnChannel } from "./layers/ChannelLayer";
import { MaskLayer } from "./layers/MaskLayer";
import { PointLayer, type Points } from "./layers/PointLayer";
import { drawInsetFrame, drawMarks, type Inset, MARGIN, type Outline } from "./marks";
import type { Paint } from "./paint";
import { TileCache, type TileSource } from "./tiles";

export interface Scene {
  image: Schemas["ImageInfo"];
  bounds: Box;
  channels: DrawnChannel[];
  /** Other channels, to the right of a line at this share of the stage's width. */
  swipe?: { split: number; channels: DrawnChannel[] };
  /** False while some channels wait for their contrast. */
  complete: boolean;
  cells: {
    diameter: number;
    paint: Paint;
    mask: TileSource | null;
    points?: Record<"every" | "selected", Points>;
  } | null;
  style: Pick<View, "blending" | "cells" | "cellsShown" | "cellOpacity" | "rest">;
  outlines: Outline[];
  focus: { x: number; y: number } | undefined;
}

interface Listeners {
  /** After each frame that has all of its pixels. */
  onDrawn: (scene: Scene) => void;
  onError: (error: Error) => void;
}

const BACKGROUND = { clear: true, clearColor: [10, 12, 16, 255] as [number, number, number, number] };
const CLOSEST = 6;
const FURTHER_THAN_FIT = 2;
const INSET_SIDE = 150;
const MOST_POINTS = { main: 200_000, inset: 20_000 };
/** Narrower cells than this many screen pixels may fall between the pixels of a coarse mask. */
const SMALL_CELL = 4;
/** Up to this many selected cells are marked with points of this width, to be found on a whole slide. */
const [FEW_SELECTED, MARKER] = [2000, 7];
const FADED = 0.35;
const STILL = matchMedia("(prefers-reduced-motion: reduce)").matches;
const FLIGHT = {
  transitionDuration: 350,
  transitionInterpolator: new LinearInterpolator(["target", "zoomX", "zoomY"]),
};

const viewState = ({ x, y, zoom }: Camera): OrthographicViewState => ({ target: [x, y, 0], zoomX: zoom, zoomY: zoom });

/** The camera that a person last moved a stage to. A stage beside that one keeps up with it and does not glide. */
let steered: Camera | null = null;

export class Stage {
  private deck: Deck<OrthographicView[]>;
  private device?: Device;
  private tiles = new TileCache(() => this.redraw());
  private scene: Scene | null = null;
  private hovered = 0;
  /** The camera that this stage last put into the view, to tell its own moves from others'. */
  private reported: Camera | null = null;
  private state: OrthographicViewState = {};
  private exporting = false;
  private moving = false;
  private unsubscribe: () => void;

  constructor(
    private canvas: HTMLCanvasElement,
    private marks: HTMLCanvasElement,
    private listeners: Listeners,
  ) {
    this.deck = new Deck({
      canvas,
      views: [new OrthographicView({ id: "main" })],
      viewState: {},
      layerFilter: ({ layer, viewport, isPicking }) => !isPicking && layer.id.startsWith(viewport.id),
      _pickable: false,
      getCursor: ({ isDragging }) => (isDragging ? "grabbing" : "inherit"),
      onDeviceInitialized: (device) => {
        this.device = device;
      },
      onError: (error) => (this.device ? reportError(error) : listeners.onError(error)),
      onResize: () => this.follow(false),
      onViewStateChange: ({ viewState: state }) => this.moved(state),
      onInteractionStateChange: ({ inTransition }) => {
        this.moving = Boolean(inTransition);
        this.redraw();
      },
      onAfterRender: () => this.finishFrame(),
    });
    this.unsubscribe = useView.subscribe((view, before) => {
      if (view.image && view.image !== this.scene?.image.name) return; // The camera is for a scene that has yet to come.
      if (view.camera !== before.camera && view.camera !== this.reported)
        this.follow(!STILL && view.camera !== steered);
      else if (view.tool !== before.tool) this.redraw();
    });
  }

  destroy(): void {
    this.unsubscribe();
    this.scene = null;
    this.deck.finalize();
  }

  show(scene: Scene | null): void {
    const same = scene?.image.name === this.scene?.image.name && String(scene?.bounds) === String(this.scene?.bounds);
    this.scene = scene;
    if (same) this.redraw();
    else this.follow(false);
  }

  hover(number: number): void {
    if (number === this.hovered) return;
    this.hovered = number;
    this.redraw();
  }

  get size(): Size {
    return { width: this.canvas.clientWidth || 1, height: this.canvas.clientHeight || 1 };
  }

  get camera(): Camera {
    const [x = 0, y = 0] = this.state.target ?? [];
    return { x, y, zoom: this.state.zoomX ?? 0 };
  }

  /** Where the overview lies; nowhere while the whole image is in sight. */
  get inset(): Inset | null {
    if (!this.scene || this.exporting || this.camera.zoom < fit(this.scene.bounds, this.size).zoom + 0.3) return null;
    const [left, top, right, bottom] = this.scene.bounds;
    const camera = fit(this.scene.bounds, this.size);
    const scale = Math.min(INSET_SIDE, this.size.height / 3) / Math.max(right - left, bottom - top);
    const [width, height] = [Math.ceil((right - left) * scale), Math.ceil((bottom - top) * scale)];
    const corner = { x: this.size.width - width - MARGIN, y: this.size.height - height - MARGIN };
    return { ...corner, width, height, camera: { ...camera, zoom: Math.log2(scale) } };
  }

  toImage(point: [number, number]): [number, number] {
    return toImage(this.camera, this.size, point);
  }

  /** Move by screen pixels, and zoom by doublings. */
  nudge(right: number, down: number, closer = 0): void {
    const { x, y, zoom } = this.camera;
    const within = Math.min(Math.max(zoom + closer, this.limits.minZoom), this.limits.maxZoom);
    this.moved(viewState({ x: x + right * 2 ** -zoom, y: y + down * 2 ** -zoom, zoom: within }));
  }

  centreOn([x, y]: [number, number]): void {
    this.moved(viewState({ ...this.camera, x, y }));
  }

  /** What is on screen, without the overview, on a canvas whose pen is scaled to CSS pixels. */
  picture(): CanvasRenderingContext2D {
    const copy = Object.assign(document.createElement("canvas"), {
      width: this.marks.width,
      height: this.marks.height,
    });
    const pen = copy.getContext("2d") as CanvasRenderingContext2D;
    this.exporting = true;
    this.redraw();
    this.deck.redraw("export");
    for (const layer of [this.canvas, this.marks]) pen.drawImage(layer, 0, 0, copy.width, copy.height);
    pen.scale(devicePixelRatio, devicePixelRatio);
    this.exporting = false;
    this.redraw();
    return pen;
  }

  private get limits() {
    const fitted = this.scene ? fit(this.scene.bounds, this.size).zoom : 0;
    return { minZoom: fitted - FURTHER_THAN_FIT, maxZoom: Math.max(CLOSEST, fitted + CLOSEST) };
  }

  private follow(gliding: boolean): void {
    const { camera } = getView();
    if (this.scene) {
      this.state = { ...viewState(camera ?? fit(this.scene.bounds, this.size)), ...(camera && gliding && FLIGHT) };
    }
    this.redraw();
  }

  private moved(state: OrthographicViewState): void {
    this.state = state;
    this.reported = this.camera;
    steered = this.reported;
    setView({ camera: this.reported });
    this.redraw();
  }

  private redraw(): void {
    const { scene, inset } = this;
    const controller = {
      dragPan: getView().tool === "click",
      dragRotate: false,
      doubleClickZoom: false,
      keyboard: false,
      inertia: !STILL && 250,
      scrollZoom: { smooth: !STILL, speed: 0.008 },
    };
    const main = new OrthographicView({ id: "main", controller, ...BACKGROUND });
    const place = inset && { x: inset.x, y: inset.y, width: inset.width, height: inset.height };
    this.canvas.ariaBusy = "true";
    this.deck.setProps({
      views: place ? [main, new OrthographicView({ id: "inset", ...place, ...BACKGROUND })] : [main],
      viewState: { main: { ...this.state, ...this.limits }, inset: viewState(inset?.camera ?? this.camera) },
      layers: scene ? this.layers(scene) : [],
    });
    if (!scene) this.canvas.ariaBusy = null;
  }

  private layers({ bounds, channels, swipe, cells, style }: Scene) {
    // A new `frame` makes deck.gl draw, though only tiles have changed.
    const shared = { bounds, frame: { tiles: this.tiles, again: () => queueMicrotask(() => this.redraw()) } };
    const image = { ...shared, channels, blending: style.blending };
    const layers = [new ChannelLayer(image, { id: "main image" }), new ChannelLayer(image, { id: "inset image" })];
    if (swipe) {
      const [line] = this.toImage([swipe.split * this.size.width, 0]);
      const beyond: Box = [Math.max(line, bounds[0]), bounds[1], bounds[2], bounds[3]];
      layers.push(new ChannelLayer(image, { id: "main swipe", channels: swipe.channels, bounds: beyond }));
    }
    if (!cells) return layers;
    const { diameter, paint, mask, points } = cells;
    const common = { ...shared, diameter, strength: style.cellOpacity };
    const look = { filled: style.cells === "fill", dimmed: style.rest === "dimmed", hovered: this.hovered };
    const small = diameter * 2 ** this.camera.zoom < SMALL_CELL;
    const dots = (view: "main" | "inset", which: "every" | "selected", least: number) =>
      points &&
      new PointLayer(common, { id: `${view} ${which}`, points: points[which], least, most: MOST_POINTS[view] });
    // Small cells have no room for a rim, so the selection stands out by the others' fading.
    const faded = small && paint.hasLegend && paint.selected > 0 ? { strength: FADED * style.cellOpacity } : {};
    return [
      ...layers,
      mask
        ? new MaskLayer(common, look, faded, { id: "main mask", source: mask, paint })
        : dots("main", "every", 1.5)?.clone(faded),
      channels.length === 0 && !mask && dots("inset", "every", 1),
      (small || !mask) && dots("main", "selected", paint.selected > FEW_SELECTED ? 1.5 : MARKER),
      dots("inset", "selected", 1.5),
    ];
  }

  private finishFrame(): void {
    const { scene, inset, size, marks, device } = this;
    const loading = device ? this.tiles.finishFrame(device) : true;
    this.canvas.ariaBusy = String(loading || this.moving);
    Object.assign(marks, { width: size.width * devicePixelRatio, height: size.height * devicePixelRatio });
    const pen = marks.getContext("2d");
    if (!scene || !pen) return;
    pen.scale(devicePixelRatio, devicePixelRatio);
    drawMarks(pen, scene, this.camera, size);
    if (inset) drawInsetFrame(pen, inset, this.camera, size);
    if (!loading && scene.complete) this.listeners.onDrawn(scene);
  }
}
