import { Group, Menu, TextInput } from "@mantine/core";
import { Ban, ChartCandlestick, Ellipsis, MousePointerClick, Pencil, Trash2 } from "lucide-react";
import { type CSSProperties, useState } from "react";
import { ExportItems } from "../shared/ExportItems";
import { formatCount, formatShare } from "../shared/format";
import { IconButton } from "../shared/IconButton";
import { SELECTED } from "../shared/palettes";
import { Swatches } from "../shared/Swatches";
import { openPanel } from "../shell/panels";
import { activate, select } from "../state/selection";
import { ROOT, setView, useView } from "../state/view";
import { deleteNode, rename, type TreeNode, updateNode, useRenaming } from "./actions";

interface Props {
  node: TreeNode;
  /** The count that fills the bar: the parent's. */
  whole: number;
  branches: boolean;
}

export function NodeRow({ node, whole, branches }: Props) {
  const active = useView((view) => view.node === node.id);
  const renaming = useRenaming((state) => state.node === node.id);
  const [menuOpen, setMenuOpen] = useState(false);
  const width = (count: number) => (count ? `max(2px, ${(100 * count) / whole}%)` : 0);
  return (
    <div
      className="node"
      data-testid="node"
      data-active={active}
      data-exclusion={node.exclusion}
      data-branches={branches}
      style={{ "--colour": node.colour } as CSSProperties}
    >
      <button
        type="button"
        className="node-body"
        aria-label={node.name}
        aria-current={active}
        onClick={() => activate(node.id)}
        onDoubleClick={() => node.id !== ROOT && rename(node.id)}
        onContextMenu={(event) => {
          event.preventDefault();
          setMenuOpen(true);
        }}
      >
        <span className="node-mark">{node.exclusion && <Ban />}</span>
        <span className="node-heading">
          <span className="node-name" title={node.name}>
            {node.name}
          </span>
          <span data-testid="count">{formatCount(node.count)}</span>
        </span>
        <span className="node-share">
          <span className="node-fill">
            <span style={{ width: width(node.count) }} />
            <span style={{ width: width(node.selected), background: SELECTED }} />
          </span>
          {formatShare(node.count, whole)}
        </span>
        <span className="node-words" title={node.words}>
          {node.selected > 0 && <span style={{ color: SELECTED }}>{formatCount(node.selected)} selected · </span>}
          {node.words}
        </span>
        {node.note && (
          <span className="node-words node-note" title={node.note}>
            {node.note}
          </span>
        )}
      </button>
      {renaming && <NameInput node={node} />}
      <Menu opened={menuOpen} onChange={setMenuOpen} position="right-start" returnFocus={false}>
        <Menu.Target>
          <IconButton icon={Ellipsis} label={`Actions for ${node.name}`} size="sm" className="node-menu" />
        </Menu.Target>
        <Menu.Dropdown>
          <NodeActions node={node} branches={branches} />
        </Menu.Dropdown>
      </Menu>
    </div>
  );
}

function NameInput({ node }: { node: TreeNode }) {
  return (
    <TextInput
      className="node-input"
      aria-label="Name"
      autoFocus
      maxLength={200}
      defaultValue={node.name}
      onFocus={(event) => event.target.select()}
      onKeyDown={({ key, currentTarget: input }) => {
        if (key === "Escape") input.value = node.name;
        if (key === "Enter" || key === "Escape") input.blur();
      }}
      onBlur={({ target }) => {
        const name = target.value.trim();
        if (name && name !== node.name) updateNode(node.id, { name });
        rename(null);
      }}
    />
  );
}

function showProfile(node: number): void {
  setView(({ settings }) => ({ node, settings: { ...settings, profile: { subject: "subset" } } }));
  openPanel("profile");
}

function NodeActions({ node, branches }: { node: TreeNode; branches: boolean }) {
  const recipe = { kind: "node", node: node.id } as const;
  return (
    <>
      <Menu.Item leftSection={<MousePointerClick />} onClick={() => select(recipe)}>
        Select its cells
      </Menu.Item>
      <Menu.Item leftSection={<ChartCandlestick />} onClick={() => showProfile(node.id)}>
        Profile and note
      </Menu.Item>
      {node.id !== ROOT && (
        <>
          <Menu.Item leftSection={<Pencil />} onClick={() => rename(node.id)}>
            Rename
          </Menu.Item>
          <Menu.Item leftSection={<Trash2 />} onClick={() => deleteNode(node.id)}>
            {node.exclusion ? "Bring its cells back" : branches ? "Delete with all below it" : "Delete"}
          </Menu.Item>
          <Menu.Label>Colour</Menu.Label>
          <Group gap={5} px="sm" pb={6} w={204}>
            <Swatches onPick={(colour) => updateNode(node.id, { colour })} />
          </Group>
        </>
      )}
      <ExportItems recipe={recipe} name={node.name} count={node.count} />
    </>
  );
}
