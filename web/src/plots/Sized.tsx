import { useElementSize } from "@mantine/hooks";
import type { ReactNode } from "react";

/** Takes the room that is left in a column, and tells its child how much that is. */
export function Sized({ children }: { children: (width: number, height: number) => ReactNode }) {
  const { ref, width, height } = useElementSize<HTMLDivElement>();
  return (
    <div className="plot-room">
      <div ref={ref} aria-busy={!width || undefined}>
        {width > 0 && children(Math.floor(width), Math.floor(height))}
      </div>
    </div>
  );
}
