import { useState } from "react";
import { api } from "../api/client";
import { useServer } from "../api/queries";
import { useScope } from "../state/selection";
import type { Cell } from "../state/view";
import { LABEL, useLabelSettings } from "./settings";

const MOST_SKIPPED = 1000;

export const sameCell = (one: Cell | null, other: Cell | null) =>
  one?.label === other?.label && one?.image === other?.image;

/** A page of cells. It stays as it is while they are labelled, and `turn` asks the newest model for the next. */
export function useQueue(count: number, modelled: boolean) {
  const [{ labelling, kind, like, ofClass }] = useLabelSettings();
  const { show, node, selection } = useScope(LABEL);
  // Clicking a cell in the image selects it, which is no reason for another page.
  const scope = { show, node, selection: kind === "selected" || show === "selection" ? selection : null };
  const queue = { labelling, kind, scope, like: kind === "similar" ? like : null, of_class: ofClass };
  const asked = JSON.stringify([queue, kind === "mistakes" && modelled]);
  const [pages, setPages] = useState({ asked, turned: 0, skip: [] as Cell[] });
  if (pages.asked !== asked) setPages({ asked, turned: pages.turned + 1, skip: [] });
  const body = { ...queue, skip: pages.skip, count };
  const post = () => api.POST("/api/live/queue", { body });
  const page = useServer(["queue", body, pages.turned], post, { follows: "data", quiet: true, enabled: count > 0 });
  const cells = page.data ?? [];

  function turn() {
    if (page.isFetching) return;
    const skip = cells.length ? [...pages.skip, ...cells].slice(-MOST_SKIPPED) : [];
    setPages({ asked, turned: pages.turned + 1, skip });
  }
  return { cells, turn, turning: page.isFetching || page.isPending, error: page.error, turned: pages.skip.length > 0 };
}
