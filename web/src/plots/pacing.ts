import { useEffect, useEffectEvent } from "react";
import { queryClient } from "../api/queries";

const TICK_MS = 40;
const LONGEST_MS = 600;

/** While `value` is being dragged, hands it on whenever the server has caught up, so requests never pile up. */
export function usePaced<Value>(value: Value | null, send: (value: Value) => void): void {
  const dragging = value !== null;
  const sendIfNew = useEffectEvent((last: Value | null) => {
    if (value !== null && value !== last) send(value);
    return value;
  });
  useEffect(() => {
    if (!dragging) return;
    let [last, due]: [Value | null, number] = [null, 0];
    const timer = setInterval(() => {
      if (queryClient.isFetching() && performance.now() < due) return;
      [last, due] = [sendIfNew(last), performance.now() + LONGEST_MS];
    }, TICK_MS);
    return () => clearInterval(timer);
  }, [dragging]);
}
