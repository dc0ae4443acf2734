import { useEffect, useEffectEvent, useState } from "react";
import { api } from "../api/client";
import { edit, useServer } from "../api/queries";
import { cellRecipe, useScope } from "../state/selection";
import { getView, setView, useView } from "../state/view";
import { LABEL, useLabelSettings } from "./settings";
import { showPredictions } from "./Toolbar";
import { sameCell, useQueue } from "./useQueue";

/** Labels reach the log in the order of the keys, so that undo takes back the last. */
let sending: Promise<unknown> = Promise.resolve();

/** The cells on show, with their labels and predictions. The marked one is the view's `focus`. */
export function useGallery(room: number) {
  const [{ labelling }] = useLabelSettings();
  const { show, node, selection } = useScope(LABEL);
  const focus = useView((view) => view.focus);
  const [modelled, setModelled] = useState<boolean>();
  const queue = useQueue(room, modelled === true);
  // A cell that is clicked in another view takes the last place.
  const visiting = focus && !queue.turning && !queue.cells.some((cell) => sameCell(cell, focus));
  const cells = visiting ? [...queue.cells.slice(0, room - 1), focus] : queue.cells;

  // The labels come at once, and the predictions when the model has learned them.
  const body = { labelling, cells, scope: { show, node, selection: show === "selection" ? selection : null } };
  const withCells = async <Reply>(request: Promise<{ data?: Reply }>) => ({
    data: { cells, reply: (await request).data },
  });
  const labels = useServer(["gallery", body], () => withCells(api.POST("/api/live/gallery", { body })), {
    quiet: true,
  });
  const guesses = useServer(["forecast", body], () => withCells(api.POST("/api/live/forecast", { body })), {
    quiet: true,
  });
  const forecast = guesses.data?.reply;
  const tiles = cells.map((cell) => ({
    cell,
    about: labels.data?.reply?.cells[labels.data.cells.findIndex((each) => sameCell(each, cell))],
    guess: forecast?.cells[guesses.data?.cells.findIndex((each) => sameCell(each, cell)) ?? -1],
  }));

  const markFirst = useEffectEvent(() => queue.cells[0] && setView({ focus: queue.cells[0] }));
  useEffect(() => void (queue.turning || markFirst()), [queue.turning]);
  const follow = useEffectEvent((has: boolean) => {
    const { colouring } = getView();
    const untouched = colouring.by === "selection" && modelled === false;
    if (has && (untouched || colouring.by === "prediction")) showPredictions(labelling);
    setModelled(has);
  });
  const settled = guesses.data && !guesses.isPlaceholderData ? Boolean(forecast) : undefined;
  useEffect(() => (settled === undefined ? undefined : follow(settled)), [settled]);

  const place = () => cells.findIndex((cell) => sameCell(cell, getView().focus));

  function move(by: number) {
    const cell = cells[Math.max(place(), 0) + by];
    if (cell) setView({ focus: cell });
  }
  /** Null takes a label back. After a page's last cell comes the next page. */
  function label(name: string | null) {
    const at = place();
    const cell = cells[at];
    if (!cell || queue.turning) return;
    const request = { recipe: cellRecipe(cell), labelling, name };
    const sent = sending.then(() => api.POST("/api/labels", { body: request }));
    sending = sent.catch(() => null);
    edit(sent);
    if (name === null || visiting) return;
    if (at + 1 < cells.length) return move(1);
    setView({ focus: null });
    sending.then(queue.turn);
  }
  function accept() {
    const guess = tiles[place()]?.guess;
    if (guess) label(guess.name);
  }
  return {
    tiles,
    focus,
    classes: labels.data?.reply?.classes,
    forecast,
    error: queue.error ?? labels.error ?? guesses.error,
    queue,
    move,
    label,
    accept,
  };
}
