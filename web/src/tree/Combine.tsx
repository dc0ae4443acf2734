import { Button, Popover, SegmentedControl, Select, Stack } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { Blend } from "lucide-react";
import { useState } from "react";
import { api, type Schemas } from "../api/client";
import { useServer } from "../api/queries";
import { counted } from "../shared/format";
import { IconButton } from "../shared/IconButton";
import { combine } from "../state/selection";
import { ROOT } from "../state/view";
import { addNode, rename, type TreeNode, unusedName } from "./actions";

type Operation = Schemas["Combined"]["operation"];

const OPERATIONS = {
  union: { label: "Union", word: "or" },
  intersection: { label: "Intersection", word: "and" },
  difference: { label: "Difference", word: "but not" },
};
const NAME_LENGTH = 90;

/** Makes a node from two others. */
export function Combine({ nodes }: { nodes: TreeNode[] }) {
  const [opened, { toggle, close }] = useDisclosure();
  const included = nodes.filter((node) => !node.excluded);
  return (
    <Popover opened={opened} onDismiss={close} position="right-start" trapFocus>
      <Popover.Target>
        <IconButton
          icon={Blend}
          label="Combine two nodes"
          variant="default"
          size={30}
          disabled={included.length < 2}
          onClick={toggle}
        />
      </Popover.Target>
      <Popover.Dropdown p="sm">
        <CombineForm nodes={included} onDone={close} />
      </Popover.Dropdown>
    </Popover>
  );
}

function lineage(id: number | null, nodes: TreeNode[]): number[] {
  const node = nodes.find((each) => each.id === id);
  return node ? [node.id, ...lineage(node.parent, nodes)] : [];
}

function CombineForm({ nodes, onDone }: { nodes: TreeNode[]; onDone: () => void }) {
  const [first, setFirst] = useState(nodes.at(-2)?.id ?? ROOT);
  const [second, setSecond] = useState(nodes.at(-1)?.id ?? ROOT);
  const [operation, setOperation] = useState<Operation>("union");
  const recipe = combine(operation, { kind: "node", node: first }, { kind: "node", node: second });
  const counts = useServer(["combined", recipe], () => api.POST("/api/selection", { body: { selection: recipe } }));

  async function add() {
    const parent = lineage(first, nodes).find((id) => lineage(second, nodes).includes(id));
    const names = [first, second].map((id) => nodes.find((node) => node.id === id)?.name.slice(0, NAME_LENGTH));
    const added = await addNode({
      name: unusedName(names.join(` ${OPERATIONS[operation].word} `), nodes),
      recipe,
      parent,
    });
    onDone();
    if (added) rename(added.data);
  }

  const picker = (label: string, value: number, change: (id: number) => void) => (
    <Select
      aria-label={label}
      data={nodes.map(({ id, name }) => ({ value: `${id}`, label: name }))}
      value={`${value}`}
      onChange={(id) => change(Number(id))}
      comboboxProps={{ withinPortal: false }}
    />
  );
  return (
    <Stack gap={8}>
      {picker("First node", first, setFirst)}
      <SegmentedControl
        data={Object.entries(OPERATIONS).map(([value, { label }]) => ({ value, label }))}
        value={operation}
        onChange={(value) => setOperation(value as Operation)}
      />
      {picker("Second node", second, setSecond)}
      <Button onClick={add}>Save {counts.data && counted(counts.data.selected, "cell")}</Button>
    </Stack>
  );
}
