/** Making and changing nodes, for the panel's buttons and for the keys. */

import { notifications } from "@mantine/notifications";
import { create } from "zustand";
import { api, body, type Recipe, type Schemas } from "../api/client";
import { edit, reportError } from "../api/queries";
import { counted } from "../shared/format";
import { clearSelection } from "../state/selection";
import { getView, ROOT } from "../state/view";

export type TreeNode = Schemas["NodeInfo"];

/** The node whose name is being typed. */
export const useRenaming = create<{ node: number | null }>(() => ({ node: null }));
export const rename = (node: number | null) => useRenaming.setState({ node });

export const addNode = (node: Schemas["NodeRequest"]) => edit(api.POST("/api/nodes", { body: node }));

export const updateNode = (node: number, change: Schemas["NodePatch"]) =>
  edit(api.PATCH("/api/nodes/{node}", { params: { path: { node } }, body: change }));

export const deleteNode = (node: number) => edit(api.DELETE("/api/nodes/{node}", { params: { path: { node } } }));

/** Save the selection below the active subset, and offer to name it. */
export async function saveSelection(): Promise<void> {
  const added = await addSelection(getView().node, false);
  if (added) rename(added.id);
}

export async function excludeSelection(reason = "Excluded"): Promise<void> {
  const added = await addSelection(ROOT, true, reason);
  if (added) notifications.show({ message: `Excluded ${counted(added.count, "cell")}. Undo brings them back.` });
}

async function addSelection(parent: number, exclusion: boolean, name?: string) {
  const { selection } = getView();
  if (!selection) return reportError("Select some cells first: in the image, a plot or the table.");
  const nodes = (await body(api.POST("/api/tree", { body: { node: parent, selection } })).catch(reportError))?.nodes;
  if (!nodes || getView().selection !== selection) return;
  const count = nodes.find(({ id }) => id === parent)?.selected ?? 0;
  if (!count)
    return reportError(`The selected cells are all ${exclusion ? "excluded already" : "outside the subset"}.`);
  const recipe = withoutParent(selection, parent);
  clearSelection(); // At once, so that a key that is held down adds one node.
  const added = await addNode({ name: unusedName(name ?? nameFor(recipe), nodes), recipe, parent, exclusion });
  return added && { id: added.data, count };
}

/** A shape drawn on the active subset names that subset, which a child need not repeat. */
function withoutParent(recipe: Recipe, parent: number): Recipe {
  if (recipe.kind !== "combined" || recipe.operation !== "intersection") return recipe;
  const [first, ...others] = recipe.parts.filter((part) => part.kind !== "node" || part.node !== parent);
  return first && others.length > 0 ? { ...recipe, parts: [first, ...others] } : (first ?? recipe);
}

function nameFor(recipe: Recipe): string {
  if (recipe.kind === "gated") return `${recipe.feature}${recipe.positive === false ? "−" : "+"}`;
  if (recipe.kind === "class" && recipe.classes.length === 1) return recipe.classes.join();
  return recipe.kind === "region" ? "Region" : "Subset";
}

export function unusedName(name: string, nodes: TreeNode[]): string {
  const taken = new Set(nodes.map((node) => node.name));
  let unused = name;
  for (let number = 2; taken.has(unused); number++) unused = `${name} ${number}`;
  return unused;
}
