// biome-ignore-all lint/a11y: rows and columns are placed freely, which table elements forbid; the grid takes the keys.

import { useThrottledValue } from "@mantine/hooks";
import { useVirtualizer } from "@tanstack/react-virtual";
import { ArrowDown, ArrowUp } from "lucide-react";
import {
  type CSSProperties,
  type KeyboardEvent,
  type MouseEvent,
  useCallback,
  useEffect,
  useRef,
  useState,
} from "react";
import { api, type Recipe } from "../api/client";
import { useServer } from "../api/queries";
import { useShortName, useStudy } from "../api/study";
import { bare, formatCount } from "../shared/format";
import { SELECTED } from "../shared/palettes";
import { flyTo } from "../state/camera";
import { select, selectCell, useScope } from "../state/selection";
import { useView } from "../state/view";
import { TABLE, type TableColumns, widthOf } from "./columns";
import { HEADER_HEIGHT, ROW_HEIGHT, useRowWindow } from "./useRowWindow";
import { Value } from "./Value";

/** Rows and columns are fetched in blocks, so that most scrolling needs no request. */
const ROW_BLOCK = 32;
const COLUMN_BLOCK = 8;
const SCROLL_FETCH_MS = 80;

function blocks(first: number, stop: number, size: number): [number, number] {
  return [Math.max(Math.floor(first / size - 0.5), 0) * size, Math.ceil(stop / size + 0.5) * size];
}

interface Props {
  columns: TableColumns;
  /** The cells that the table lists, and their number. */
  within: Recipe;
  total: number;
}

export function Grid({ columns: { all, shown, sort, descending, cycleSort, current }, within, total }: Props) {
  const scope = useScope(TABLE);
  const focus = useView((view) => view.focus);
  const colouring = useView((view) => view.colouring);
  const shortName = useShortName();
  const manyImages = (useStudy()?.images ?? 0) > 1;
  const [scroller, setScroller] = useState<HTMLElement | null>(null);
  const anchor = useRef(0);

  const pinnedWidth = manyImages ? 180 : 130;
  const rows = useRowWindow(scroller, total);
  const across = useVirtualizer({
    horizontal: true,
    count: shown.length,
    paddingStart: pinnedWidth,
    getScrollElement: () => scroller,
    getItemKey: useCallback((index: number) => shown[index]?.name ?? index, [shown]),
    estimateSize: (index) => (shown[index] ? widthOf(shown[index]) : 0),
  });
  const visible = across.getVirtualItems().flatMap(({ index, start, size }) => {
    const column = shown[index];
    return column ? [{ column, index, style: { left: start, width: size } }] : [];
  });

  const classed = all.filter(({ kind }) => kind === "labelling" || kind === "subset").map(({ name }) => name);
  const tint = classed.find((name) => colouring.by === "class" && colouring.column === name) ?? classed[0];
  const [start, stop] = blocks(rows.first, rows.stop, ROW_BLOCK);
  const fetchedStart = useThrottledValue(start, SCROLL_FETCH_MS);
  const fetched = shown.slice(...blocks(visible[0]?.index ?? 0, visible.at(-1)?.index ?? 0, COLUMN_BLOCK));
  const names = [...(tint ? [tint] : []), ...fetched.map(({ name }) => name)];
  const request = { scope, columns: names, sort, descending, start: fetchedStart, count: stop - start };
  const page = useServer(["page", request], () => api.POST("/api/table/page", { body: request }), {
    enabled: current && rows.height > 0,
  }).data;

  const sortedIndex = shown.findIndex(({ name }) => name === sort);
  // biome-ignore lint/correctness/useExhaustiveDependencies: a new order starts at its top.
  useEffect(() => {
    anchor.current = 0;
    scroller?.scrollTo({ top: 0 });
  }, [scroller, sort, descending, scope.node, scope.show]);
  const laidOut = rows.height > 0;
  useEffect(() => {
    if (laidOut && sortedIndex >= 0) across.scrollToIndex(sortedIndex);
  }, [across, sortedIndex, laidOut]);

  function choose(rank: number, { shiftKey, ctrlKey, metaKey }: MouseEvent | KeyboardEvent) {
    const place = rank - (page?.start ?? 0);
    const [cell, selected, adding] = [page?.cells[place], page?.selected[place], ctrlKey || metaKey];
    if (!cell) return;
    if (shiftKey) {
      const ranks = { start: Math.min(anchor.current, rank), stop: Math.max(anchor.current, rank) + 1 };
      return select({ kind: "ranked", column: sort, descending, ...ranks, within }, adding ? "add" : "replace");
    }
    anchor.current = rank;
    if (adding) return selectCell(cell, selected ? "subtract" : "add");
    // A selected row keeps the selection, so that its cells can be looked at one by one.
    if (!selected) selectCell(cell);
    if (cell.x !== null) flyTo(cell);
  }

  function step(event: KeyboardEvent) {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!by || event.target !== scroller) return;
    event.preventDefault();
    event.stopPropagation();
    const rank = Math.min(Math.max(anchor.current + by, 0), total - 1);
    rows.reveal(rank);
    choose(rank, event);
  }

  const ranks = Array.from({ length: Math.max(rows.stop - rows.first, 0) }, (_, index) => rows.first + index);
  const sizes = { "--row": `${ROW_HEIGHT}px`, "--header": `${HEADER_HEIGHT}px`, "--pinned": `${pinnedWidth}px` };
  return (
    <div
      ref={setScroller}
      className="grid"
      role="grid"
      tabIndex={0}
      aria-rowcount={total + 1}
      aria-multiselectable
      aria-busy={fetchedStart !== start || !laidOut}
      style={{ ...sizes, "--selected": SELECTED } as CSSProperties}
      onKeyDown={step}
    >
      <div style={{ height: rows.scrollHeight, width: across.getTotalSize(), minWidth: "100%" }}>
        <div className="grid-window" style={{ maxHeight: rows.height }}>
          <div className="grid-row grid-header" role="row">
            <div className="grid-pinned" role="columnheader">
              <span className="grid-rank">#</span>
              Cell
            </div>
            {visible.map(({ column, style }) => (
              <div
                key={column.name}
                className="grid-value"
                role="columnheader"
                aria-sort={sort === column.name ? (descending ? "descending" : "ascending") : undefined}
                data-kind={column.kind}
                style={style}
              >
                <button type="button" title={`Sort by ${bare(column.name)}`} onClick={() => cycleSort(column)}>
                  {sort === column.name && (descending ? <ArrowDown /> : <ArrowUp />)}
                  {bare(column.name)}
                </button>
              </div>
            ))}
          </div>
          <div style={{ marginTop: -rows.shift }}>
            {ranks.map((rank) => {
              const place = rank - (page?.start ?? 0);
              const cell = page?.cells[place];
              return (
                <div
                  key={rank}
                  className="grid-row"
                  role="row"
                  aria-rowindex={rank + 2}
                  aria-selected={page?.selected[place] ?? false}
                  data-focus={!!cell && focus?.label === cell.label && focus.image === cell.image}
                  style={{ "--tint": tint && page?.columns[tint]?.colours?.[place] } as CSSProperties}
                  onClick={(event) => event.currentTarget.contains(event.target as Node) && choose(rank, event)}
                >
                  <div className="grid-pinned" role="rowheader" title={cell?.image}>
                    <span className="grid-rank">{formatCount(rank + 1)}</span>
                    {manyImages && <span className="grid-image">{cell && shortName(cell.image)}</span>}
                    <span data-testid="label">{cell?.label}</span>
                  </div>
                  {visible.map(({ column, style }) => {
                    const window = page?.columns[column.name];
                    const selected = page?.selected[place] ?? false;
                    return (
                      cell &&
                      window && <Value key={column.name} {...{ column, window, place, cell, selected, style }} />
                    );
                  })}
                </div>
              );
            })}
          </div>
        </div>
      </div>
    </div>
  );
}
