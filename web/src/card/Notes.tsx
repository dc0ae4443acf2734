import { Anchor, Text, Textarea } from "@mantine/core";
import { useState } from "react";
import type { Schemas } from "../api/client";
import { flyTo } from "../state/camera";

/** Saves on Enter or on leaving. While no one types here, it shows what others write. */
export function NoteEditor({ note, onSave }: { note: string; onSave: (note: string) => Promise<unknown> }) {
  const [draft, setDraft] = useState<{ text: string; over: string; sent?: boolean } | null>(null);
  // A draft that was sent stays on show until the saved note replaces the one that it was typed over.
  if (draft?.sent && draft.over !== note) setDraft(null);
  async function save() {
    if (!draft || draft.sent) return;
    if (draft.text === note) return setDraft(null);
    setDraft({ ...draft, over: note, sent: true });
    if (!(await onSave(draft.text))) setDraft(draft);
  }
  return (
    <Textarea
      aria-label="Note"
      placeholder="Add a note"
      autosize
      maxRows={6}
      maxLength={20_000}
      value={draft?.text ?? note}
      onChange={(event) => setDraft({ text: event.target.value, over: note })}
      onBlur={save}
      onKeyDown={(event) => {
        if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
        event.preventDefault();
        event.currentTarget.blur();
      }}
    />
  );
}

export function CellNotes({ notes }: { notes: Schemas["NotedCell"][] }) {
  return notes.map(({ cell, note }) => (
    <Text key={`${cell.image} ${cell.label}`} size="xs" lineClamp={3} mb={4}>
      <Anchor component="button" inherit mr={6} disabled={cell.x === null} onClick={() => flyTo(cell)}>
        {cell.image} {cell.label}
      </Anchor>
      {note}
    </Text>
  ));
}
