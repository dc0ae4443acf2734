import type { Schemas } from "../api/client";
import { flyTo } from "../state/camera";
import { cropUrl } from "../state/channels";
import type { Channel } from "../state/view";

interface Props {
  title: string;
  cells: Schemas["BorderlineCell"][];
  channels: Channel[];
}

/** The cells on one side of the threshold that are nearest to it. A click flies to one. */
export function Borderline({ title, cells, channels }: Props) {
  return (
    <figure className="borderline" aria-label={title}>
      <figcaption>{cells.length ? title : `${title}: none`}</figcaption>
      <div>
        {cells.map((cell) => (
          <button type="button" key={`${cell.image} ${cell.label}`} onClick={() => flyTo(cell)}>
            <img alt={`Cell ${cell.label} of ${cell.image}`} src={cropUrl(cell, channels)} />
            <span>{cell.value.toLocaleString("en", { maximumSignificantDigits: 4 })}</span>
          </button>
        ))}
      </div>
    </figure>
  );
}
