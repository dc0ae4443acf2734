import { useDebouncedCallback } from "@mantine/hooks";
import { useState } from "react";
import { api, type Schemas } from "../api/client";
import { edit, useServer } from "../api/queries";
import { clamp, fractionOf, roundValueAt, type Scale } from "../plots/axis";
import { usePaced } from "../plots/pacing";

/** A run of key presses is one edit. */
const SETTLE_MS = 400;

interface Target {
  scope: Schemas["Scope"];
  feature: string;
  gate: Schemas["Gate"] | null;
  scale: Scale | null;
}

/** One marker's threshold: the one being moved, or else the saved one, or else the proposal. */
export function useGate({ scope, feature, gate, scale }: Target) {
  const request = { scope, feature, scale: scale ?? gate?.scale };
  const { data: histogram, error } = useServer(
    ["gate histogram", request],
    () => api.POST("/api/gating/histogram", { body: request }),
    { quiet: true },
  );
  const [moved, setMoved] = useState<number | null>(null);
  const [paced, setPaced] = useState<number | null>(null);
  usePaced(moved, setPaced);
  const resting = gate?.threshold ?? histogram?.proposed;
  const threshold = moved ?? resting;
  /** The threshold that the server has been asked about, which lags a fast drag. */
  const tried = paced ?? resting;
  const body = { scope, feature, threshold: tried ?? 0 };
  const trial = useServer(["gate trial", body], () => api.POST("/api/gating/trial", { body }), {
    enabled: tried !== undefined,
  }).data;

  const [sent, setSent] = useState<number | null>(null);
  // Let go of the moved value only when the saved one has caught up, or the line would jump back meanwhile.
  if (sent !== null && sent === moved && gate?.threshold === sent) {
    setMoved(null);
    setPaced(null);
    setSent(null);
  }

  async function save(value: number) {
    setMoved(value);
    const saved = await edit(
      api.POST("/api/gates", { body: { feature, image: scope.image, threshold: value, scale: histogram?.axis.scale } }),
    );
    if (saved) return setSent(value);
    setMoved(null);
    setPaced(null);
  }
  const saveSoon = useDebouncedCallback(save, { delay: SETTLE_MS, flushOnUnmount: true });

  /** Move by a fraction of the axis. */
  function nudge(step: number) {
    if (!histogram || threshold === undefined) return;
    const value = roundValueAt(histogram.axis, clamp(fractionOf(histogram.axis, threshold) + step));
    setMoved(value);
    saveSoon(value);
  }

  return { histogram, error, threshold, tried, trial, moving: moved !== null, move: setMoved, nudge, save };
}
