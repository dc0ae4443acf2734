import { Button, Menu, Text } from "@mantine/core";
import { bare, counted, formatCount } from "../shared/format";
import { addNode, excludeSelection, type TreeNode, unusedName } from "./actions";

const REASONS = ["Fold", "Merged nuclei", "Lost cells"];

interface Props {
  selected: number;
  /** How many cells each column of flags would exclude. */
  flags: Record<string, number>;
  nodes: TreeNode[];
}

export function ExcludeMenu({ selected, flags, nodes }: Props) {
  const excludeFlagged = (labelling: string) =>
    addNode({
      name: unusedName(bare(labelling), nodes),
      recipe: { kind: "class", labelling, classes: ["true"] },
      exclusion: true,
    });
  return (
    <Menu position="bottom-start">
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
        {Object.keys(flags).length > 0 && <Menu.Label>Exclude all that are flagged as</Menu.Label>}
        {Object.entries(flags).map(([flag, count]) => (
          <Menu.Item
            key={flag}
            disabled={!count}
            rightSection={<Hint>{formatCount(count)}</Hint>}
            onClick={() => excludeFlagged(flag)}
          >
            {bare(flag)}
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
