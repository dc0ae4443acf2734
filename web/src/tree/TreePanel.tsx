import "./tree.css";
import { Alert, Button, Group, Text, Tooltip } from "@mantine/core";
import { Plus, TriangleAlert } from "lucide-react";
import { api } from "../api/client";
import { useServer } from "../api/queries";
import { counted } from "../shared/format";
import { useScope } from "../state/selection";
import { saveSelection, type TreeNode } from "./actions";
import { Combine } from "./Combine";
import { ExcludeMenu } from "./ExcludeMenu";
import { NodeRow } from "./NodeRow";
import { TreeFileButtons } from "./TreeFileButtons";

export default function TreePanel() {
  const scope = useScope();
  const tree = useServer(["tree", scope], () => api.POST("/api/tree", { body: scope })).data;
  const root = tree?.nodes[0];
  if (!tree || !root) return null;
  const active = tree.nodes.find(({ id }) => id === scope.node) ?? root;
  return (
    <div className="tree-panel">
      <Group gap={6} px={10} pb={8} wrap="nowrap">
        <Tooltip label={`Save the selection as a child of “${active.name}” (N)`}>
          <Button flex={1} px={8} leftSection={<Plus />} disabled={!active.selected} onClick={saveSelection}>
            {active.selected ? `Save ${counted(active.selected, "cell")}` : "Save selection"}
          </Button>
        </Tooltip>
        <ExcludeMenu selected={root.selected} nodes={tree.nodes} />
        <Combine nodes={tree.nodes} />
      </Group>
      <div className="tree-scroll">
        {tree.problems.length > 0 && (
          <Alert color="yellow" icon={<TriangleAlert />} title="No longer as it was saved" p="xs" mb="xs">
            {[...new Set(tree.problems)].map((problem) => (
              <Text key={problem} size="xs" lineClamp={4} title={problem} mb={4}>
                {problem}
              </Text>
            ))}
          </Alert>
        )}
        <ul className="tree" aria-label="Subsets">
          <Branch node={root} parent={root} nodes={tree.nodes} />
        </ul>
        {tree.excluded_by_rules > 0 && (
          <Text size="xs" c="red.3" p="xs">
            Quality control has excluded {counted(tree.excluded_by_rules, "cell")}. To bring them back, run{" "}
            <code>phenolens restore</code>.
          </Text>
        )}
        {tree.nodes.length === 1 && (
          <Text size="xs" c="dimmed" p="xs">
            Select cells in the image, a plot or the table, and save them here. Click a node to work within it.
          </Text>
        )}
      </div>
      <TreeFileButtons />
    </div>
  );
}

function Branch({ node, parent, nodes }: { node: TreeNode; parent: TreeNode; nodes: TreeNode[] }) {
  const children = nodes.filter((each) => each.parent === node.id).sort((a, b) => +a.exclusion - +b.exclusion);
  // An exclusion's cells are no longer among its parent's.
  const whole = node.exclusion ? parent.count + node.count : parent.count;
  return (
    <li>
      <NodeRow node={node} whole={whole} branches={children.length > 0} />
      {children.length > 0 && (
        <ul>
          {children.map((child) => (
            <Branch key={child.id} node={child} parent={node} nodes={nodes} />
          ))}
        </ul>
      )}
    </li>
  );
}
