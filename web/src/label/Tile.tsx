import type { CSSProperties } from "react";
import type { Schemas } from "../api/client";
import { useFeatures } from "../plots/features";
import { formatValue } from "../shared/format";
import { cropUrl } from "../state/channels";
import type { Cell, Channel } from "../state/view";

interface Props {
  cell: Cell;
  about?: Schemas["GalleryCell"];
  guess?: Schemas["Guess"];
  colourOf: (name: string) => string | undefined;
  channels: Channel[];
  marked: boolean;
  onClick: () => void;
}

/** A person's label fills the caption with its colour. A prediction is a bar as long as its probability. */
export function Tile({ cell, about, guess, colourOf, channels, marked, onClick }: Props) {
  const labelled = about?.by_person === true;
  const name = labelled ? about.name : (guess?.name ?? about?.name);
  const sure = labelled ? 1 : (guess?.probability ?? 0);
  const style = { "--class": name ? colourOf(name) : undefined, "--sure": `${100 * sure}%` } as CSSProperties;
  const disputed = about?.name && guess && guess.name !== about.name;
  const which = `Cell ${cell.label} of ${cell.image}`;
  return (
    <button
      type="button"
      className="label-tile"
      role="option"
      tabIndex={-1}
      aria-label={which}
      aria-selected={marked}
      title={about?.name ? `${which}: ${about.name}` : which}
      data-labelled={labelled}
      style={style}
      onClick={onClick}
    >
      <div className="label-picture">
        {about?.bars && <Bars bars={about.bars.slice(0, disputed ? 4 : 5)} />}
        {about && !about.bars && channels.length > 0 && <img src={cropUrl(cell, channels)} alt="" />}
        {disputed && <small>{labelled ? `model: ${guess.name}` : `so far: ${about.name}`}</small>}
      </div>
      <div className="label-caption">
        <span>{name}</span>
        {!labelled && guess && <span>{Math.floor(100 * guess.probability)}%</span>}
      </div>
    </button>
  );
}

function Bars({ bars }: { bars: Schemas["Bar"][] }) {
  const { nameOf } = useFeatures();
  return bars.map(({ feature, value, share }) => (
    <div key={feature} className="label-bar" style={{ backgroundSize: `${100 * share}% 100%` }}>
      <span>{nameOf(feature)}</span>
      {formatValue(value)}
    </div>
  ));
}
