import { Button, Menu, Text } from "@mantine/core";
import { useState } from "react";
import { api, type Schemas } from "../api/client";
import { useServer } from "../api/queries";
import { bare, counted, formatCount } from "../shared/format";
import { addNode, excludeSelection, type TreeNode, unusedName } from "./actions";

const REASONS = ["Fold", "Merged nuclei", "Lost cells"];

interface Props {
  selected: number;
  nodes: TreeNode[];
}

export function ExcludeMenu({ selected, nodes }: Props) {
  const [opened, setOpened] = useState(false);
  const flags = useServer(["flags"], () => api.GET("/api/flags"), { enabled: opened }).data ?? [];
  const excludeFlagged = (recipe: Schemas["InClass"]) =>
    addNode({ name: unusedName(bare(recipe.labelling), nodes), recipe, exclusion: true });
  return (
    <Menu position="bottom-start" onChange={setOpened}>
      <Menu.Target>
        <Button variant="default" px={8} flex="none">
          Exclude
        </Button>
      </Menu.Target>
      <Menu.Dropdown>
        <Menu.Item disabled={!selected} rightSection={<Hint>X</Hint>} onClick={() => excludeSelection()}>
          Exclude selection
        </Menu.Item>
        <Menu.Label>{selected ? `Exclude ${counted(selected, "cell")} as` : "Select cells to exclude as"}</Menu.Label>
        {REASONS.map((reason) => (
          <Menu.Item key={reason} disabled={!selected} onClick={() => excludeSelection(reason)}>
            {reason}
          </Menu.Item>
        ))}
        {flags.length > 0 && <Menu.Label>Exclude all that are flagged as</Menu.Label>}
        {flags.map(({ recipe, count }) => (
          <Menu.Item
            key={recipe.labelling}
            disabled={!count}
            rightSection={<Hint>{formatCount(count)}</Hint>}
            onClick={() => excludeFlagged(recipe)}
          >
            {bare(recipe.labelling)}
          </Menu.Item>
        ))}
      </Menu.Dropdown>
    </Menu>
  );
}

function Hint({ children }: { children: string }) {
  return (
    <Text size="xs" c="dimmed">
      {children}
    </Text>
  );
}
