/** The table of keys. A line here binds a key and lists it on the `?` sheet. */

import { TOOLS } from "../shared/ToolPicker";
import { activate, clearSelection } from "../state/selection";
import { ROOT, setView } from "../state/view";
import { PANELS, togglePanel } from "./panels";

export interface Shortcut {
  /** As Mantine's `useHotkeys` takes them; `mod` is Ctrl or ⌘. */
  keys: string;
  label: string;
  run: () => void;
}

export const SHORTCUTS: Shortcut[] = [
  ...TOOLS.map(({ tool, key, label }) => ({ keys: key, label, run: () => setView({ tool }) })),
  { keys: "Escape", label: "Clear the selection", run: clearSelection },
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
  { keys: "Drag, arrows", label: "Move" },
  { keys: "Shift", label: "Add to the selection" },
  { keys: "Alt", label: "Subtract from the selection" },
  { keys: "Enter", label: "Close a polygon" },
  { keys: "Page Up, Down", label: "Previous or next image" },
];
