/** The table of keys. A line here binds a key and lists it on the `?` sheet. */

import { reverse } from "../history/actions";
import { TOOLS } from "../shared/ToolPicker";
import { activate, clearSelection } from "../state/selection";
import { ROOT, setView } from "../state/view";
import { excludeSelection, saveSelection } from "../tree/actions";
import { openPanel, PANELS, togglePanel } from "./panels";

export interface Shortcut {
  /** As Mantine's `useHotkeys` takes them; `mod` is Ctrl or ⌘. */
  keys: string;
  label: string;
  run: () => void;
}

/** Escape is then meant for the popup. */
const popupIsOpen = () => document.querySelector("[role=dialog], [role=menu]") !== null;

export const SHORTCUTS: Shortcut[] = [
  ...TOOLS.map(({ tool, key, label }) => ({ keys: key, label, run: () => setView({ tool }) })),
  { keys: "Escape", label: "Clear the selection", run: () => popupIsOpen() || clearSelection() },
  {
    keys: "N",
    label: "Save the selection as a node",
    run: () => {
      openPanel("tree");
      saveSelection();
    },
  },
  { keys: "X", label: "Exclude the selection", run: excludeSelection },
  { keys: "mod+Z", label: "Undo", run: () => reverse("undo") },
  { keys: "mod+shift+Z", label: "Redo", run: () => reverse("redo") },
  { keys: "mod+Y", label: "Redo", run: () => reverse("redo") },
  { keys: "A", label: "Make all cells the active subset", run: () => activate(ROOT) },
  { keys: "0", label: "Fit the image", run: () => setView({ camera: null }) },
  { keys: "C", label: "Show or hide cells", run: () => setView((view) => ({ cellsShown: !view.cellsShown })) },
  {
    keys: "F",
    label: "Fill or outline cells",
    run: () => setView((view) => ({ cells: view.cells === "fill" ? "outline" : "fill", cellsShown: true })),
  },
  ...PANELS.slice(0, 9).map(({ id, title }, index) => ({
    keys: `${index + 1}`,
    label: `Open or close ${title}`,
    run: () => togglePanel(id),
  })),
];

/** What the views handle themselves. */
export const GESTURES = [
  { keys: "Scroll, + −", label: "Zoom" },
  { keys: "Right drag, arrows", label: "Move, with any tool" },
  { keys: "Shift", label: "Add to the selection" },
  { keys: "Alt", label: "Subtract from the selection" },
  { keys: "Shift+click", label: "Select a range of the table's rows" },
  { keys: "mod+click", label: "Add or remove a row" },
  { keys: "Double-click", label: "Correct a value, or rename a node" },
  { keys: "Enter", label: "Close a polygon" },
  { keys: "Shift+S", label: "Save the image as PNG" },
  { keys: ", .", label: "Gating: nudge the threshold" },
  { keys: "J, K", label: "Gating: next or previous marker" },
  { keys: "G", label: "Gating: accept, and go on" },
  { keys: "1 to 9", label: "Label: give the marked cell that class" },
  { keys: "Enter, Delete", label: "Label: accept the prediction, or take the label back" },
  { keys: "Space", label: "Label: the next cells" },
  { keys: "Page Up, Down", label: "Previous or next image" },
];
