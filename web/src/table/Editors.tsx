/** Correcting a value or a class. The original is always kept. */

import { Autocomplete, Button, Checkbox, Group, Stack, Text, TextInput } from "@mantine/core";
import { type ReactNode, useState } from "react";
import { api, type Recipe } from "../api/client";
import { edit, useServer } from "../api/queries";
import { useCounts } from "../api/study";
import { bare, counted } from "../shared/format";
import { useReach } from "../state/reach";
import { cellRecipe } from "../state/selection";
import { type Cell, useView } from "../state/view";
import { useTableColumns } from "./columns";

const MOST_SUGGESTED = 12;
const FIRST_LABELLING = "Class";

interface EditorProps {
  cell: Cell;
  name: string;
  /** Undefined if no one has corrected it. */
  original: number | string | null | undefined;
  onDone: () => void;
}

function Form({ onSubmit, children }: { onSubmit: () => void; children: ReactNode }) {
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit();
      }}
    >
      <Stack gap={8}>{children}</Stack>
    </form>
  );
}

export function ValueEditor({ cell, name, value, original, onDone }: EditorProps & { value: unknown }) {
  const [typed, setTyped] = useState(`${value ?? ""}`);
  const valid = typed.trim() !== "" && Number.isFinite(Number(typed));
  async function correct(to: number | null) {
    const correction = { image: cell.image, label: cell.label, feature: name, value: to };
    if (to === value || (await edit(api.POST("/api/corrections", { body: correction })))) onDone();
  }
  return (
    <Form onSubmit={() => valid && correct(Number(typed))}>
      <TextInput
        label={`${name} of cell ${cell.label}`}
        description={`Measured: ${(original === undefined ? value : original) ?? "nothing"}`}
        inputMode="decimal"
        value={typed}
        error={!valid && typed !== "" && "Type a number, such as 1234.5."}
        onFocus={(event) => event.target.select()}
        onChange={(event) => setTyped(event.target.value)}
      />
      <Group gap={6} grow>
        <Button variant="default" disabled={original === undefined} onClick={() => correct(null)}>
          Restore
        </Button>
        <Button type="submit" disabled={!valid}>
          Correct
        </Button>
      </Group>
    </Form>
  );
}

export function ClassEditor({ cell, name, original, selected, onDone }: EditorProps & { selected: boolean }) {
  const selection = useView((view) => view.selection);
  const count = useCounts()?.selected ?? 0;
  const reach = useReach();
  const [toAll, setToAll] = useState(false);
  const recipe = reach(toAll && selection ? selection : cellRecipe(cell));
  return (
    <Stack gap={8}>
      <LabelForm recipe={recipe} count={toAll ? count : 1} labelling={name} onDone={onDone} />
      {selected && count > 1 && (
        <Checkbox label="For all selected cells" checked={toAll} onChange={() => setToAll(!toAll)} />
      )}
      {original !== undefined && (
        <Text size="xs" c="dimmed">
          Originally: {original ?? "no class"}
        </Text>
      )}
    </Stack>
  );
}

interface LabelProps {
  recipe: Recipe;
  count: number;
  /** Without one, the user chooses a labelling or types a new one. */
  labelling?: string;
  onDone: () => void;
}

export function LabelForm({ recipe, count, labelling: fixed, onDone }: LabelProps) {
  const known = useTableColumns().all.flatMap(({ name, kind }) => (kind === "labelling" ? [bare(name)] : []));
  const [typedLabelling, setLabelling] = useState<string>();
  const [typed, setTyped] = useState("");
  const labelling = typedLabelling ?? bare(fixed ?? known[0] ?? FIRST_LABELLING);
  const exists = known.includes(labelling);
  const classes = useServer(
    ["classes", labelling],
    () => api.GET("/api/table/classes", { params: { query: { labelling } } }),
    {
      enabled: exists,
      keep: false,
    },
  ).data;
  const suggested = classes?.filter((name) => name.toLowerCase().includes(typed.toLowerCase())) ?? [];

  async function label(name: string | null) {
    if (await edit(api.POST("/api/labels", { body: { recipe, labelling, name } }))) onDone();
  }
  return (
    <Form onSubmit={() => typed.trim() && label(typed)}>
      {!fixed && (
        <Autocomplete
          size="xs"
          label="Labelling"
          description={exists ? "Type another name to start a new one." : "This starts a new column."}
          data={known}
          filter={({ options }) => options}
          value={labelling}
          onChange={setLabelling}
          comboboxProps={{ withinPortal: false }}
        />
      )}
      <TextInput
        data-autofocus
        label="Class"
        placeholder={classes?.length ? "Choose below, or type a new one" : "Such as T cell"}
        maxLength={200}
        value={typed}
        onChange={(event) => setTyped(event.target.value)}
      />
      {suggested.length > 0 && (
        <Group gap={4}>
          {suggested.slice(0, MOST_SUGGESTED).map((name) => (
            <Button key={name} variant="light" size="compact-xs" onClick={() => label(name)}>
              {name}
            </Button>
          ))}
        </Group>
      )}
      <Group gap={6} wrap="nowrap">
        <Button variant="default" disabled={!exists} onClick={() => label(null)}>
          Restore
        </Button>
        <Button type="submit" flex={1} disabled={!typed.trim()}>
          Label {counted(count, "cell")}
        </Button>
      </Group>
    </Form>
  );
}
