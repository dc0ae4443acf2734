/** The sliders are a view of the selection: its outermost ranges. So the URL, undoing and other views move them. */

import type { Recipe, Schemas } from "../api/client";
import { ROOT, setView } from "../state/view";

export const ID = "ridges";

/** In the feature's own units. Null leaves that side open. */
export type Limits = [number | null, number | null];

function conditions(recipe: Recipe | null): Recipe[] {
  if (recipe?.kind === "combined" && recipe.operation === "intersection") return recipe.parts.flatMap(conditions);
  return recipe ? [recipe] : [];
}

const isRange = (recipe: Recipe): recipe is Schemas["Range"] => recipe.kind === "range";

export function filtersOf(selection: Recipe | null): Map<string, Limits> {
  const ranges = conditions(selection).filter(isRange);
  return new Map(ranges.map(({ feature, low = null, high = null }) => [feature, [low, high]]));
}

export const rangeOf = (feature: string, [low, high]: Limits): Recipe => ({ kind: "range", feature, low, high });

/** Narrow the selection by a feature, in place of any earlier range of it. Cells picked one by one make way. */
export function setFilter(feature: string, limits: Limits | null): void {
  setView(({ selection, node, scopes }) => {
    const parts = conditions(selection).filter((part) =>
      isRange(part) ? part.feature !== feature : part.kind !== "picked",
    );
    const isActiveNode = (part: Recipe) => part.kind === "node" && part.node === node;
    if (limits?.some((limit) => limit !== null)) {
      if (node !== ROOT && scopes[ID] !== "everything" && !parts.some(isActiveNode))
        parts.unshift({ kind: "node", node });
      parts.push(rangeOf(feature, limits));
    }
    if (parts.every(isActiveNode)) return { selection: null, focus: null };
    return {
      selection: parts.length > 1 ? { kind: "combined", operation: "intersection", parts } : parts[0],
      focus: null,
    };
  });
}
