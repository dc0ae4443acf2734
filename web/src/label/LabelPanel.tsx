import "./label.css";
import { Autocomplete, Button, Text } from "@mantine/core";
import { useDebouncedValue, useElementSize, useWindowEvent } from "@mantine/hooks";
import { type KeyboardEvent, useRef, useState } from "react";
import { useColumns, useStudy } from "../api/study";
import { bare } from "../shared/format";
import { Notice } from "../shared/Notice";
import { flyTo } from "../state/camera";
import { useChannels } from "../state/channels";
import { setView } from "../state/view";
import { TREE_LABELLING } from "../viewer/useCells";
import { ClassKeys, KEYS } from "./ClassKeys";
import { type QueueKind, useLabelSettings } from "./settings";
import { Tile } from "./Tile";
import { Toolbar } from "./Toolbar";
import { useGallery } from "./useGallery";
import { sameCell } from "./useQueue";

const TILES = { picture: { width: 96, height: 100 }, bars: { width: 150, height: 108 } };
const MOST_TILES = 120;
/** Dragging a divider or a channel's range should not ask for a page of pictures at each step. */
const SETTLE_MS = 250;
const IF_EMPTY: Partial<Record<QueueKind, string>> = {
  similar: "Click a cell in the image or the table, and then “Cells like the marked one”.",
  mistakes: "The model sees no likely mistakes in this class.",
  selected: "Select cells in any view, or click a square of a model's confusion matrix.",
};

export default function LabelPanel() {
  const [{ labelling, typed, kind }, change] = useLabelSettings();
  const { ref, width, height } = useElementSize<HTMLDivElement>();
  const keyed = useRef<HTMLDivElement>(null);
  const size = useStudy()?.has_pixels ? TILES.picture : TILES.bars;
  const across = Math.max(Math.floor(width / size.width), 1);
  const down = Math.min(Math.max(Math.floor(height / size.height), 1), Math.ceil(MOST_TILES / across));
  const [room] = useDebouncedValue(width ? across * down : 0, SETTLE_MS);
  const { tiles, focus, classes = [], forecast, error, queue, move, label, accept } = useGallery(room);
  const listed = useChannels().channels;
  const [channels] = useDebouncedValue(listed, SETTLE_MS, { leading: true });
  const placed = useColumns()?.has_positions;
  const own = typed[labelling] ?? [];
  const names = [...classes.map(({ name }) => name).filter((name) => !own.includes(name)), ...own];
  const takeKeys = () => keyed.current?.focus();

  // Wherever the focus is, a class's digit labels, and does not toggle a panel.
  useWindowEvent(
    "keydown",
    (event) => {
      const name = /^[1-9]$/.test(event.key) ? names.slice(0, KEYS)[Number(event.key) - 1] : undefined;
      const typing = (event.target as Element).closest("input:not([readonly]), textarea, [role=dialog]");
      if (name === undefined || typing || event.ctrlKey || event.metaKey || event.altKey) return;
      event.stopPropagation();
      if (!event.repeat) label(name);
    },
    { capture: true },
  );
  function onKeyDown(event: KeyboardEvent) {
    const actions: Record<string, () => void> = {
      ArrowLeft: () => move(-1),
      ArrowRight: () => move(1),
      ArrowUp: () => move(-across),
      ArrowDown: () => move(across),
      Enter: accept,
      Backspace: () => label(null),
      Delete: () => label(null),
      " ": queue.turn,
    };
    if (!actions[event.key]) return;
    event.preventDefault();
    event.stopPropagation();
    actions[event.key]?.();
  }

  return (
    <div className="label-panel" aria-busy={room !== across * down || channels !== listed}>
      <div className="label-side">
        <LabellingName key={labelling} name={labelling} onChange={(to) => change({ labelling: to })} />
        <ClassKeys
          names={names}
          known={classes}
          predicted={forecast?.counts}
          onPick={(name) => {
            label(name);
            takeKeys();
          }}
          onAdd={(name) => names.includes(name) || change({ typed: { ...typed, [labelling]: [...own, name] } })}
          onDone={takeKeys}
        />
        {!forecast && (
          <Text size="xs" c="dimmed">
            {names.length < 2
              ? "Teach a model by example. Type two classes, each followed by Enter."
              : "Press a class's number to label the marked cell. Predictions begin once two classes have cells."}
          </Text>
        )}
      </div>
      <div className="label-main">
        <Toolbar classes={names} forecast={forecast} onTurn={queue.turn} onDone={takeKeys} />
        <div className="label-room" ref={ref}>
          {error ? (
            <Notice>{error.message}</Notice>
          ) : tiles.length === 0 && !queue.turning ? (
            <Notice action={queue.turned && <Button onClick={queue.turn}>Start again</Button>}>
              {(!queue.turned && IF_EMPTY[kind]) || "There are no more cells in this queue."}
            </Notice>
          ) : (
            <div
              ref={keyed}
              className="label-tiles"
              role="listbox"
              aria-label="Cells to label"
              tabIndex={0}
              style={{ gridTemplate: `repeat(${down}, minmax(0, 1fr)) / repeat(${across}, minmax(0, 1fr))` }}
              onKeyDown={onKeyDown}
            >
              {tiles.slice(0, across * down).map((tile) => (
                <Tile
                  key={`${tile.cell.image} ${tile.cell.label}`}
                  {...tile}
                  channels={channels}
                  colourOf={(name) => classes.find((each) => each.name === name)?.colour}
                  marked={sameCell(tile.cell, focus)}
                  onClick={() => {
                    placed ? flyTo(tile.cell) : setView({ focus: tile.cell });
                    takeKeys();
                  }}
                />
              ))}
            </div>
          )}
        </div>
      </div>
    </div>
  );
}

/** One of the study's labellings, or a new name. */
function LabellingName({ name, onChange }: { name: string; onChange: (name: string) => void }) {
  const [text, setText] = useState(name);
  const known = useColumns()?.labellings.filter((each) => each !== TREE_LABELLING) ?? [];
  const commit = (to: string) => (to.trim() ? onChange(to.trim()) : setText(name));
  return (
    <Autocomplete
      aria-label="Labelling"
      size="xs"
      leftSection="in"
      maxLength={180}
      data={known.map(bare)}
      filter={({ options }) => options}
      value={text}
      onChange={setText}
      onOptionSubmit={commit}
      onBlur={() => commit(text)}
      onKeyDown={(event) => event.key === "Enter" && text !== name && event.currentTarget.blur()}
    />
  );
}
