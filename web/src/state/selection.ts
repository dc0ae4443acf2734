/** The selection is a recipe that the server evaluates, shared by all views. */

import { useShallow } from "zustand/react/shallow";
import type { Recipe, Schemas } from "../api/client";
import { queryClient } from "../api/queries";
import type { ImageList } from "../api/study";
import { type Cell, ROOT, type Show, setView, useView, type View } from "./view";

export type SelectMode = "replace" | "add" | "subtract";

export function combine(operation: Schemas["Combined"]["operation"], first: Recipe, second: Recipe): Recipe {
  const chained = first.kind === "combined" && first.operation === operation;
  return { kind: "combined", operation, parts: [...(chained ? first.parts : [first]), second] };
}

/** The recipe's cells among those that a view shows, so that a shape never catches cells that are not drawn. */
function amongShown(recipe: Recipe, view: View, id: string): Recipe {
  const show = view.scopes[id] ?? "subset";
  if (show === "selection" && view.selection) return combine("intersection", view.selection, recipe);
  if (show !== "subset" || view.node === ROOT) return recipe;
  return combine("intersection", { kind: "node", node: view.node }, recipe);
}

/** Give the id of the view in which a shape was drawn as `within`, to keep to that view's scope. */
export function select(given: Recipe, mode: SelectMode = "replace", within?: string): void {
  const recipe = pinned(given);
  setView((view) => {
    if (mode === "subtract") return { selection: view.selection && combine("difference", view.selection, recipe) };
    const chosen = within ? amongShown(recipe, view, within) : recipe;
    const selection = mode === "add" && view.selection ? combine("union", view.selection, chosen) : chosen;
    return { selection, focus: null };
  });
}

export const cellRecipe = ({ image, label }: Cell): Recipe => ({ kind: "picked", cells: [{ image, labels: [label] }] });

/** A selection may outlive a segmentation, in an open page or a bookmark. It must not pass to the label's next owner. */
function pinned(recipe: Recipe): Recipe {
  if (recipe.kind !== "picked") return recipe;
  const images = queryClient.getQueriesData<ImageList>({ queryKey: ["images"], type: "active" })[0]?.[1];
  const outlinesOf = (image: string) => images?.outlines[images.places.get(image) ?? -1];
  return { ...recipe, cells: recipe.cells.map((cells) => ({ outlines: outlinesOf(cells.image), ...cells })) };
}

/** Select one cell, which also becomes the `focus`. */
export function selectCell({ image, label }: Cell, mode: SelectMode = "replace"): void {
  select(cellRecipe({ image, label }), mode);
  setView({ focus: mode === "subtract" ? null : { image, label } });
}

export const clearSelection = () => setView({ selection: null, focus: null });

export const activate = (node: number) => setView({ node });

export const setShow = (id: string, show: Show) => setView(({ scopes }) => ({ scopes: { ...scopes, [id]: show } }));

/** The `Scope` to send for the view with this id. */
export function useScope(id = "") {
  return useView(useShallow(({ scopes, node, selection }) => ({ show: scopes[id] ?? "subset", node, selection })));
}
