/** What the Labellings and Cluster panels both do with classes. */

import { notifications } from "@mantine/notifications";
import { api, type Schemas } from "../api/client";
import { edit } from "../api/queries";
import { openPanel } from "../shell/panels";
import { clearSelection, select } from "../state/selection";
import { getView, setView, useView, type View } from "../state/view";

const NONE: string[] = [];

function chosenIn({ selection }: View, labelling: string): string[] {
  return selection?.kind === "class" && selection.labelling === labelling ? selection.classes : NONE;
}

/** The classes that the buttons act on are those that make up the selection. */
export const useChosen = (labelling: string) => useView((view) => chosenIn(view, labelling));

/** A click selects a class's cells; with Shift, Ctrl or Command it adds the class or takes it away. */
export function choose(
  labelling: string,
  name: string,
  keys: { shiftKey?: boolean; ctrlKey?: boolean; metaKey?: boolean } = {},
  subclasses = true,
): void {
  const chosen = keys.shiftKey || keys.ctrlKey || keys.metaKey ? chosenIn(getView(), labelling) : [];
  const classes = chosen.includes(name) ? chosen.filter((each) => each !== name) : [...chosen, name];
  if (classes.length > 0) select({ kind: "class", labelling, classes, subclasses });
  else clearSelection();
}

export const colourBy = (column: string) => setView({ colouring: { by: "class", column }, cellsShown: true });

/** Show a new labelling on the image and in the Labellings panel, and say what was assumed or left out. */
export function announce({ labelling, notes }: Schemas["Made"]): void {
  colourBy(labelling);
  setView(({ settings }) => ({ settings: { ...settings, labellings: { labelling } } }));
  for (const message of notes) notifications.show({ message, color: "yellow", autoClose: 15_000 });
}

export async function makeNodes(labelling: string): Promise<void> {
  if (await edit(api.POST("/api/labellings/nodes", { body: { labelling } }))) openPanel("tree");
}
