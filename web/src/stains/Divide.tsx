import "./stains.css";
import { ChevronsLeftRight } from "lucide-react";
import type { PointerEvent } from "react";
import { type Comparison, useComparing } from "./comparison";

const KEYS: Record<string, number> = { ArrowLeft: -0.05, ArrowRight: 0.05, Home: -1, End: 1 };

/** The line between two pictures, which can be dragged in a swipe, and what lies on each side of it. */
export function Divide({ comparison: { mode, split, left, right } }: { comparison: Comparison }) {
  const [, change] = useComparing();
  const moveTo = (share: number) => change({ split: Number(Math.min(Math.max(share, 0), 1).toFixed(4)) });

  function drag({ currentTarget: handle, pointerId, clientX }: PointerEvent) {
    const area = handle.closest(".viewer-area")?.getBoundingClientRect();
    if (area && handle.hasPointerCapture(pointerId)) moveTo((clientX - area.left) / area.width);
  }

  return (
    <div className="divide" style={{ left: `${100 * (mode === "swipe" ? split : 0.5)}%` }}>
      {[left, right].map(({ label, predicted }, index) => {
        const side = index ? "right" : "left";
        return (
          <span key={side} className="floating divide-label" data-side={side} data-predicted={predicted}>
            {label}
          </span>
        );
      })}
      {mode === "swipe" && (
        <div
          className="divide-handle"
          role="slider"
          tabIndex={0}
          aria-label="Swipe"
          aria-valuenow={Math.round(100 * split)}
          onPointerDown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
          onPointerMove={drag}
          onKeyDown={({ key }) => KEYS[key] && moveTo(split + KEYS[key])}
        >
          <ChevronsLeftRight />
        </div>
      )}
    </div>
  );
}
