import { Kbd, TextInput } from "@mantine/core";
import { Plus } from "lucide-react";
import { useState } from "react";
import type { Schemas } from "../api/client";
import { formatCount, formatShare } from "../shared/format";

interface Props {
  names: string[];
  known: Schemas["Gallery"]["classes"];
  /** How many cells each class would get. */
  predicted?: Record<string, number>;
  onPick: (name: string) => void;
  onAdd: (name: string) => void;
  /** The person has finished typing. */
  onDone: () => void;
}

export const KEYS = 9;

/** The classes, each with its key. A click labels the marked cell, as the key does. */
export function ClassKeys({ names, known, predicted, onPick, onAdd, onDone }: Props) {
  const [text, setText] = useState("");
  const total = Object.values(predicted ?? {}).reduce((sum, count) => sum + count, 0);

  function add() {
    if (text.trim()) onAdd(text.trim());
    setText("");
    if (names.length > 0) onDone(); // After the first class, a second is needed.
  }
  return (
    <div className="label-classes">
      {names.length > 0 && (
        <div className="label-heads">
          <span>Labelled</span>
          <span>Predicted</span>
        </div>
      )}
      {names.map((name, index) => {
        const { colour, count = 0 } = known.find((each) => each.name === name) ?? {};
        const cells = predicted?.[name];
        return (
          <button key={name} type="button" title={name} onClick={() => onPick(name)}>
            <Kbd size="xs" style={{ background: colour, color: colour && "black" }}>
              {index < KEYS ? index + 1 : "·"}
            </Kbd>
            <span>{name}</span>
            <span data-testid="labelled">{formatCount(count)}</span>
            <span data-testid="predicted" data-cells={cells}>
              {cells === undefined ? "–" : formatShare(cells, total)}
            </span>
          </button>
        );
      })}
      <TextInput
        aria-label="New class"
        placeholder="Add a class"
        leftSection={<Plus />}
        mt={4}
        maxLength={200}
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={(event) => event.key === "Enter" && add()}
      />
    </div>
  );
}
