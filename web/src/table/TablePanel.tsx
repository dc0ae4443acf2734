import "./table.css";
import { Button, Group, Menu, Popover, Select } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { Download, Tag } from "lucide-react";
import type { Recipe } from "../api/client";
import { useCounts, useNodes, useStudy } from "../api/study";
import { ExportItems } from "../shared/ExportItems";
import { bare, counted, formatCount } from "../shared/format";
import { Lead } from "../shared/Lead";
import { Notice } from "../shared/Notice";
import { ScopeSwitch } from "../shared/ScopeSwitch";
import { useReach } from "../state/reach";
import { useScope } from "../state/selection";
import { ROOT } from "../state/view";
import { ColumnChooser } from "./ColumnChooser";
import { TABLE, type TableColumns, useTableColumns } from "./columns";
import { LabelForm } from "./Editors";
import { Grid } from "./Grid";

export default function TablePanel() {
  const { show, node, selection } = useScope(TABLE);
  const columns = useTableColumns();
  const counts = useCounts();
  const study = useStudy();
  const nodes = useNodes().data?.nodes;
  const reach = useReach();
  if (!counts || !study) return null;

  const selected = selection && reach(selection);
  const within: Recipe | null =
    show === "selection" ? selected : { kind: "node", node: show === "subset" ? node : ROOT };
  const total = { everything: counts.total - counts.excluded, subset: counts.subset, selection: counts.selected }[show];
  const subset = show === "subset" && node !== ROOT && nodes?.find(({ id }) => id === node)?.name;
  const name = `${study.name} ${subset || (show === "selection" ? "selection" : "cells")}`;
  const which = subset ? `cell of “${subset}”` : show === "selection" ? "selected cell" : "cell";
  const order = columns.sort ? `, by ${columns.descending ? "falling" : "rising"} ${bare(columns.sort)}` : "";
  const some = columns.shown.length < columns.all.length ? `${formatCount(columns.shown.length)} of ` : "";
  const lead = `${counted(total, "row")}, one for each ${which}${order}; ${some}${counted(columns.all.length, "column")}.`;
  return (
    <div className="table-panel">
      <Lead px="sm" pb={4} truncate title={lead}>
        {lead}
      </Lead>
      <Group gap={6} px={10} pb={6}>
        <ScopeSwitch id={TABLE} />
        <SortPicker columns={columns} />
        <ColumnChooser columns={columns} />
        <LabelButton selection={selected} count={counts.selected} />
        <Menu position="top-end">
          <Menu.Target>
            <Button variant="default" px={8} leftSection={<Download />} disabled={!total}>
              Export
            </Button>
          </Menu.Target>
          <Menu.Dropdown>{within && <ExportItems recipe={within} name={name} count={total} />}</Menu.Dropdown>
        </Menu>
      </Group>
      {within && total > 0 ? (
        <Grid columns={columns} within={within} total={total} />
      ) : (
        <Notice>{show === "selection" ? "No cells are selected." : "There are no cells here."}</Notice>
      )}
    </div>
  );
}

/** Finds a column among thousands. */
function SortPicker({ columns: { all, shown, show, sort, cycleSort } }: { columns: TableColumns }) {
  return (
    <Select
      aria-label="Sort by"
      placeholder="Sort by…"
      w={130}
      miw={70}
      searchable
      limit={100}
      comboboxProps={{ width: "max-content", position: "bottom-start" }}
      data={all.map(({ name }) => ({ value: name, label: bare(name) }))}
      value={sort}
      onChange={(name) => {
        const column = all.find((each) => each.name === name);
        if (!column) return;
        show([...shown, column]);
        cycleSort(column);
      }}
    />
  );
}

function LabelButton({ selection, count }: { selection: Recipe | null; count: number }) {
  const [opened, { toggle, close }] = useDisclosure();
  return (
    <Popover opened={opened} onDismiss={close} position="top-end" trapFocus>
      <Popover.Target>
        <Button variant="default" px={8} ml="auto" leftSection={<Tag />} disabled={!count} onClick={toggle}>
          Label
        </Button>
      </Popover.Target>
      <Popover.Dropdown p="sm" w={280}>
        {selection && <LabelForm recipe={selection} count={count} onDone={close} />}
      </Popover.Dropdown>
    </Popover>
  );
}
