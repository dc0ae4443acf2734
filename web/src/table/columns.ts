/** Which columns the table shows, and how it is sorted. */

import { useMemo } from "react";
import { api, type Schemas } from "../api/client";
import { useServer } from "../api/queries";
import { useNodes } from "../api/study";
import { bare } from "../shared/format";
import { useSettings } from "../state/view";

export type Column = Schemas["TableColumn"];

export const TABLE = "table";
/** They make up the first column, which never scrolls away. */
const PINNED = ["Metadata_Image", "Metadata_Label"];

const DEFAULTS = {
  sort: null as string | null,
  descending: true,
  /** All columns but the `listed` ones, or only those: either way the URL stays short. */
  allBut: true,
  listed: [] as string[],
};

export function useTableColumns() {
  const [settings, change] = useSettings(TABLE, DEFAULTS);
  const known = useServer(["table columns"], () => api.GET("/api/table/columns"));
  const hasSubsets = useNodes().data?.nodes.some((node) => node.parent !== null && !node.excluded);
  const all = useMemo(
    () => known.data?.filter(({ name, kind }) => !PINNED.includes(name) && (kind !== "subset" || hasSubsets)) ?? [],
    [known.data, hasSubsets],
  );
  const shown = useMemo(() => {
    const listed = new Set(settings.listed);
    return all.filter(({ name }) => listed.has(name) !== settings.allBut);
  }, [all, settings.listed, settings.allBut]);

  function show(columns: Column[]) {
    const wanted = new Set(columns.map(({ name }) => name));
    const allBut = wanted.size > all.length / 2;
    change({ allBut, listed: all.map(({ name }) => name).filter((name) => wanted.has(name) !== allBut) });
  }

  const sort = all.some(({ name }) => name === settings.sort) ? settings.sort : null;

  /** Numbers start with the largest and text with the first; then comes the other way, then no sorting. */
  function cycleSort({ name, kind }: Column) {
    const descending = kind === "feature" || kind === "number";
    if (sort !== name) change({ sort: name, descending });
    else change(settings.descending === descending ? { descending: !descending } : { sort: null });
  }

  const current = known.isSuccess && !known.isPlaceholderData;
  return { all, shown, show, sort, descending: settings.descending, cycleSort, current };
}

export type TableColumns = ReturnType<typeof useTableColumns>;

export function widthOf({ name, kind }: Column): number {
  const least = kind === "feature" || kind === "number" ? 88 : 112;
  return Math.min(Math.max(least, 34 + 7 * bare(name).length), 340);
}
