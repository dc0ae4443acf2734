import { Pagination, Table } from "@mantine/core";
import { type ReactNode, useState } from "react";

/** Names and numbers up to this many characters stay on one line. */
const LONGEST_UNBROKEN = 16;

/** A page of a long list at a time. */
export function Paged<Item>({
  items,
  size,
  children,
}: {
  items: Item[];
  size: number;
  children: (page: Item[]) => ReactNode;
}) {
  const [wanted, setPage] = useState(1);
  const pages = Math.ceil(items.length / size);
  const page = Math.min(wanted, pages);
  return (
    <>
      {children(items.slice((page - 1) * size, page * size))}
      <Pagination size="xs" m="xs" total={pages} value={page} onChange={setPage} hideWithOnePage />
    </>
  );
}

interface Props<Row> {
  rows: Row[];
  /** By heading. A column that is empty in every row is left out. */
  columns: Record<string, (row: Row) => string | null | undefined>;
  isCurrent: (row: Row) => boolean;
  onOpen?: (row: Row) => void;
}

export function Rows<Row>({ rows, columns, isCurrent, onOpen }: Props<Row>) {
  const held = Object.entries(columns).filter(([, text]) => rows.some(text));
  return (
    <Paged items={rows.map((row, rank) => ({ row, rank }))} size={100}>
      {(page) => (
        <Table
          className="screen-rows"
          fz="xs"
          horizontalSpacing={6}
          verticalSpacing={3}
          stickyHeader
          highlightOnHover={!!onOpen}
        >
          <Table.Thead>
            <Table.Tr>
              {held.map(([heading]) => (
                <Table.Th key={heading}>{heading}</Table.Th>
              ))}
            </Table.Tr>
          </Table.Thead>
          <Table.Tbody>
            {page.map(({ row, rank }) => (
              <Table.Tr
                key={rank}
                tabIndex={onOpen && 0}
                aria-current={isCurrent(row)}
                onClick={() => onOpen?.(row)}
                onKeyDown={(event) => event.key === "Enter" && onOpen?.(row)}
              >
                {held.map(([heading, text]) => (
                  <Table.Td key={heading} data-short={(text(row)?.length ?? 0) <= LONGEST_UNBROKEN}>
                    {text(row)}
                  </Table.Td>
                ))}
              </Table.Tr>
            ))}
          </Table.Tbody>
        </Table>
      )}
    </Paged>
  );
}
