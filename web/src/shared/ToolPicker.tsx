import { Group } from "@mantine/core";
import { Lasso, MousePointer2, Pentagon, SquareDashed } from "lucide-react";
import { setView, useView } from "../state/view";
import { IconButton } from "./IconButton";

export const TOOLS = [
  { tool: "click", label: "Move, and click cells", key: "V", icon: MousePointer2 },
  { tool: "rectangle", label: "Select a rectangle", key: "R", icon: SquareDashed },
  { tool: "polygon", label: "Select a polygon", key: "P", icon: Pentagon },
  { tool: "lasso", label: "Select with a lasso", key: "L", icon: Lasso },
] as const;

/** One tool serves the image and every plot. */
export function ToolPicker() {
  const chosen = useView((view) => view.tool);
  return (
    <Group gap={2} wrap="nowrap">
      {TOOLS.map(({ tool, key, ...button }) => (
        <IconButton key={tool} {...button} shortcut={key} active={tool === chosen} onClick={() => setView({ tool })} />
      ))}
    </Group>
  );
}
