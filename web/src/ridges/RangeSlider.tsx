import { type KeyboardEvent, type PointerEvent, type ReactNode, useState } from "react";
import { type Axis, clamp, fractionOf, roundValueAt, valueAt } from "../plots/axis";
import { usePaced } from "../plots/pacing";
import { modeOf, pointOf } from "../shared/SelectionSurface";
import { type SelectMode, select } from "../state/selection";
import { ID, type Limits, rangeOf, setFilter } from "./filters";

interface Props {
  axis: Axis;
  name: string;
  limits: Limits | undefined;
  width: number;
  /** Of the curve, above its marks. */
  height: number;
  children: ReactNode;
}

/** The room on each side of the axis, in which a drag may start and a handle rests. */
export const INSET = 12;
const GRIP = 7;
const SLACK = 3;
/** The pixels that a limit's value needs beside its handle. */
const LABEL_ROOM = 32;
const KEY_STEPS: Record<string, number> = { ArrowLeft: -0.01, ArrowRight: 0.01 };

interface Drag {
  from: number;
  mode: SelectMode;
  limitsAt: (fraction: number) => Limits;
  limits: Limits | null;
}

/** Drag a handle, the band between the two, or a new range. Shift adds a range, and Alt subtracts one. */
export function RangeSlider({ axis, name, limits, width, height, children }: Props) {
  const [drag, setDrag] = useState<Drag | null>(null);
  usePaced(drag?.mode === "replace" ? drag.limits : null, (moved) => setFilter(axis.feature, moved));
  const [low, high] = drag?.limits ?? limits ?? [null, null];
  const [start, end] = [
    low === null ? 0 : clamp(fractionOf(axis, low)),
    high === null ? 1 : clamp(fractionOf(axis, high)),
  ];
  const active = low !== null || high !== null;

  const fractionAt = (event: PointerEvent) => (pointOf(event)[0] - INSET) / width;
  // A handle at the end of the axis is open, and takes in the outliers beyond.
  const lowAt = (fraction: number) => (fraction <= 0 ? null : roundValueAt(axis, Math.min(fraction, 1)));
  const highAt = (fraction: number) => (fraction >= 1 ? null : roundValueAt(axis, Math.max(fraction, 0)));
  const between = (a: number, b: number): Limits => [lowAt(Math.min(a, b)), highAt(Math.max(a, b))];
  const withLow = (to: number): Limits => (to < end ? [lowAt(to), high] : between(end, to));
  const withHigh = (to: number): Limits => (to > start ? [low, highAt(to)] : between(to, start));

  function press(event: PointerEvent) {
    if (event.button !== 0) return;
    event.currentTarget.setPointerCapture(event.pointerId);
    const [from, mode] = [fractionAt(event), modeOf(event)];
    const [toStart, toEnd] = [Math.abs(from - start) * width, Math.abs(from - end) * width];
    let limitsAt = (to: number) => between(from, to);
    if (mode === "replace" && Math.min(toStart, toEnd) <= GRIP) limitsAt = toStart < toEnd ? withLow : withHigh;
    else if (mode === "replace" && active && start < from && from < end) {
      limitsAt = (to) => {
        const shift = clamp(to - from, -start, 1 - end);
        return between(start + shift, end + shift);
      };
    }
    setDrag({ from, mode, limitsAt, limits: null });
  }

  function move(event: PointerEvent) {
    const to = fractionAt(event);
    if (drag && (drag.limits || Math.abs(to - drag.from) * width >= SLACK))
      setDrag({ ...drag, limits: drag.limitsAt(to) });
  }

  function release() {
    setDrag(null);
    if (!drag?.limits) return;
    if (drag.mode === "replace") setFilter(axis.feature, drag.limits);
    else select(rangeOf(axis.feature, drag.limits), drag.mode, ID);
  }

  const nudge = (moved: (to: number) => Limits, fraction: number) => (event: KeyboardEvent) => {
    const step = KEY_STEPS[event.key];
    if (!step) return;
    event.stopPropagation();
    setFilter(axis.feature, moved(fraction + step));
  };

  const handles = [
    { side: "Least", value: low, fraction: start, onKeyDown: nudge(withLow, start) },
    { side: "Most", value: high, fraction: end, onKeyDown: nudge(withHigh, end) },
  ];
  return (
    <div
      className="ridge-track"
      data-active={active || undefined}
      style={{ width: width + 2 * INSET }}
      onPointerDown={press}
      onPointerMove={move}
      onPointerUp={release}
      onPointerCancel={release}
    >
      {active && (
        <div className="ridge-band" style={{ left: INSET + start * width, width: (end - start) * width, height }} />
      )}
      {children}
      {handles.map(({ side, value, fraction, onKeyDown }) => (
        <div
          key={side}
          className="ridge-handle"
          data-side={side}
          data-at-edge={side === "Most" && (1 - fraction) * width < LABEL_ROOM}
          style={{ left: INSET + fraction * width, height }}
          role="slider"
          tabIndex={0}
          aria-label={`${side} ${name}`}
          aria-valuenow={value ?? valueAt(axis, fraction)}
          onKeyDown={onKeyDown}
        >
          {value !== null && <span>{value.toLocaleString("en", { maximumSignificantDigits: 6 })}</span>}
        </div>
      ))}
    </div>
  );
}
