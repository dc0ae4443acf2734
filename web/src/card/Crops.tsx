import { useDebouncedValue } from "@mantine/hooks";
import { useImage } from "../api/study";
import { flyTo } from "../state/camera";
import { cropUrl, useChannels } from "../state/channels";
import { type Cell, useView } from "../state/view";

/** Dragging a channel's range should not ask for a dozen pictures at each step. */
const SETTLE_MS = 250;

/** Pictures of cells, in the viewer's channels. A click flies to the cell. */
export function Crops({ cells }: { cells: Cell[] }) {
  const focus = useView((view) => view.focus);
  const { channels } = useChannels();
  const [settled] = useDebouncedValue(channels, SETTLE_MS, { leading: true });
  const single = cells.length === 1;
  if (useImage().isPending) return null;
  return (
    <div className="card-crops" data-single={single} aria-busy={settled !== channels}>
      {settled.length > 0 &&
        cells.map((cell) => (
          <button
            key={`${cell.image} ${cell.label}`}
            type="button"
            title={`Go to cell ${cell.label} of ${cell.image}`}
            aria-current={!single && focus?.label === cell.label && focus.image === cell.image}
            onClick={() => flyTo(cell)}
          >
            <img src={cropUrl(cell, settled, single ? 160 : 80)} alt={`Cell ${cell.label} of ${cell.image}`} />
          </button>
        ))}
    </div>
  );
}
