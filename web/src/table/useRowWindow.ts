/** Scrolling through more rows than fit in the tallest element that browsers lay out. */

import { useEffect, useState } from "react";

export const ROW_HEIGHT = 26;
export const HEADER_HEIGHT = 28;
/** Below Firefox's 17.9 million pixels, and Chromium's 33.5 million on a screen of triple density. */
const MOST_HEIGHT = 8_000_000;

/** Beyond the greatest height, a pixel of the scroll bar stands for `ratio` pixels of rows. */
export function useRowWindow(scroller: HTMLElement | null, total: number) {
  const [{ top, height }, setPlace] = useState({ top: 0, height: 0 });
  const room = Math.max(height - HEADER_HEIGHT, 0);
  const full = total * ROW_HEIGHT;
  const scrollHeight = Math.min(full, MOST_HEIGHT);
  const ratio = full > scrollHeight ? (full - room) / (scrollHeight - room) : 1;

  useEffect(() => {
    if (!scroller) return;
    const measure = () => setPlace({ top: scroller.scrollTop, height: scroller.clientHeight });
    const resizing = new ResizeObserver(measure);
    resizing.observe(scroller);
    scroller.addEventListener("scroll", measure);
    return () => {
      resizing.disconnect();
      scroller.removeEventListener("scroll", measure);
    };
  }, [scroller]);

  useEffect(() => {
    if (!scroller || ratio === 1) return;
    // The wheel keeps its usual pace, or it would skip rows.
    const turn = (event: WheelEvent) => {
      if (event.ctrlKey || event.shiftKey) return;
      event.preventDefault();
      const { deltaX, deltaY } = event;
      scroller.scrollBy(deltaX, Math.sign(deltaY) * Math.ceil(Math.abs(deltaY) / ratio));
    };
    scroller.addEventListener("wheel", turn, { passive: false });
    return () => scroller.removeEventListener("wheel", turn);
  }, [scroller, ratio]);

  const offset = Math.max(Math.min(top * ratio, full - room), 0);
  return {
    first: Math.floor(offset / ROW_HEIGHT),
    stop: Math.min(Math.ceil((offset + room) / ROW_HEIGHT), total),
    /** How much of the first row is hidden under the header. */
    shift: offset % ROW_HEIGHT,
    height,
    scrollHeight: scrollHeight + HEADER_HEIGHT,
    reveal(rank: number) {
      const nearest = Math.min(Math.max(offset, (rank + 1) * ROW_HEIGHT - room), rank * ROW_HEIGHT);
      scroller?.scrollTo({ top: nearest / ratio });
    },
  };
}
