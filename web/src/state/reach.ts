import type { Recipe } from "../api/client";
import { useNodes } from "../api/study";
import { combine } from "./selection";
import { useView } from "./view";

/** The server leaves out excluded cells unless a recipe names their exclusion. This names it while it is active. */
export function useReach(): (recipe: Recipe) => Recipe {
  const node = useView((view) => view.node);
  const excluded = useNodes().data?.nodes.find(({ id }) => id === node)?.excluded;
  return (recipe) =>
    excluded ? combine("union", recipe, combine("intersection", { kind: "node", node }, recipe)) : recipe;
}
