/** All that decides what the page shows, as one immutable value. The URL holds what differs from `START`. */

import { useCallback, useMemo } from "react";
import { create } from "zustand";
import type { Recipe, Schemas } from "../api/client";

export type Tool = "click" | "rectangle" | "polygon" | "lasso";
export type Show = NonNullable<Schemas["Scope"]["show"]>;
export type Blending = NonNullable<Schemas["ChannelGroup"]["blending"]>;
export type Channel = Required<Schemas["ChannelStyle"]>;
export type Colouring =
  | { by: "selection" | "subset" }
  | { by: "class" | "feature"; column: string }
  | { by: "prediction"; labelling: string };

export interface Cell {
  image: string;
  label: number;
}

/** The centre in full-resolution pixels, and the base-2 logarithm of screen pixels per image pixel. */
export interface Camera {
  x: number;
  y: number;
  zoom: number;
}

export interface View {
  /** Null for the study's first image. */
  image: string | null;
  /** Null to fit the image. */
  camera: Camera | null;
  /** Null for the image's default channels. */
  channels: Channel[] | null;
  blending: Blending;
  /** How cells are drawn over the image. */
  cells: "outline" | "fill";
  cellsShown: boolean;
  cellOpacity: number;
  colouring: Colouring;
  compartment: string;
  /** What becomes of the cells outside the viewer's scope. "dimmed" darkens the image there. */
  rest: "grey" | "dimmed" | "hidden";
  regionsShown: boolean;
  /** The cell that was last clicked or flown to. */
  focus: Cell | null;
  /** The ids of the open panels, oldest first. */
  panels: string[];
  tool: Tool;
  /** The node of the active subset. */
  node: number;
  selection: Recipe | null;
  /** Each view's scope, by its id; the active subset if it has none. */
  scopes: Record<string, Show>;
  /** Each panel's own choices, by its id. */
  settings: Record<string, object>;
}

export const ROOT = 0;

export const START: View = {
  image: null,
  camera: null,
  channels: null,
  blending: "additive",
  cells: "outline",
  cellsShown: true,
  cellOpacity: 0.8,
  colouring: { by: "selection" },
  compartment: "cells",
  rest: "grey",
  regionsShown: true,
  focus: null,
  panels: ["channels"],
  tool: "click",
  node: ROOT,
  selection: null,
  scopes: {},
  settings: {},
};

export const useView = create<View>(() => START);
export const getView = useView.getState;

export function setView(change: Partial<View> | ((view: View) => Partial<View>)): void {
  useView.setState(change);
}

/** A panel's own choices, which the URL restores too. `defaults` is a constant. */
export function useSettings<Settings extends object>(id: string, defaults: Settings) {
  const chosen = useView((view) => view.settings[id]);
  const change = useCallback(
    (values: Partial<Settings>) =>
      setView(({ settings }) => ({ settings: { ...settings, [id]: { ...settings[id], ...values } } })),
    [id],
  );
  return [useMemo<Settings>(() => ({ ...defaults, ...chosen }), [defaults, chosen]), change] as const;
}
