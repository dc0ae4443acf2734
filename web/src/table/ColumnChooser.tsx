import { Button, Checkbox, Group, Popover, ScrollArea, Text, TextInput } from "@mantine/core";
import { Columns3 } from "lucide-react";
import { useState } from "react";
import { bare, formatCount } from "../shared/format";
import { IconButton } from "../shared/IconButton";
import type { TableColumns } from "./columns";

const MOST_LISTED = 100;

export function ColumnChooser({ columns }: { columns: TableColumns }) {
  return (
    <Popover position="top-start" trapFocus>
      <Popover.Target>
        <IconButton icon={Columns3} label="Choose columns" variant="default" size={30} />
      </Popover.Target>
      <Popover.Dropdown p="sm" w={340}>
        <Choices columns={columns} />
      </Popover.Dropdown>
    </Popover>
  );
}

function Choices({ columns: { all, shown, show } }: { columns: TableColumns }) {
  const [search, setSearch] = useState("");
  const words = search.toLowerCase().split(/\s+/);
  const found = all.filter(({ name }) => words.every((word) => name.toLowerCase().includes(word)));
  const isShown = new Set(shown);
  return (
    <>
      <TextInput aria-label="Find columns" placeholder="Find columns" onChange={(e) => setSearch(e.target.value)} />
      <Group gap={2} my={6}>
        <Button variant="subtle" size="compact-xs" onClick={() => show(all)}>
          All
        </Button>
        <Button variant="subtle" size="compact-xs" onClick={() => show([])}>
          None
        </Button>
        <Button variant="subtle" size="compact-xs" disabled={!search} onClick={() => show(found)}>
          Only those found
        </Button>
        <Text size="xs" c="dimmed" ml="auto">
          {formatCount(shown.length)} of {formatCount(all.length)}
        </Text>
      </Group>
      <ScrollArea h={260} type="auto">
        {found.slice(0, MOST_LISTED).map((column) => (
          <Checkbox
            key={column.name}
            py={3}
            label={bare(column.name)}
            checked={isShown.has(column)}
            onChange={({ target }) => show(target.checked ? [...shown, column] : shown.filter((one) => one !== column))}
          />
        ))}
        {found.length > MOST_LISTED && (
          <Text size="xs" c="dimmed" py={4}>
            Type to find the other {formatCount(found.length - MOST_LISTED)}.
          </Text>
        )}
      </ScrollArea>
    </>
  );
}
