import { useEffect } from "react";
import type { Recipe } from "../api/client";
import { useColumns } from "../api/study";
import { getView, START, setView } from "../state/view";

/** Stop colouring and selecting by labellings that are gone, or the views would go on asking for them. */
export function letGo(isGone: (labelling: string) => boolean): void {
  const uses = (recipe: Recipe): boolean =>
    recipe.kind === "combined" ? recipe.parts.some(uses) : recipe.kind === "class" && isGone(recipe.labelling);
  const { colouring, selection } = getView();
  if (colouring.by === "class" && isGone(colouring.column)) setView({ colouring: START.colouring });
  if (selection && uses(selection)) setView({ selection: null });
}

/** A labelling may be deleted or undone, here or in another browser. */
export function LabellingWatch() {
  const columns = useColumns();
  useEffect(() => {
    if (columns) letGo((name) => !columns.labellings.includes(name) && !columns.categories.includes(name));
  }, [columns]);
  return null;
}
