import { Button, Group, NumberInput, Popover, Text, TextInput } from "@mantine/core";
import { ListTree, type LucideIcon, Merge, Palette, Pencil, Split } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api, type Schemas } from "../api/client";
import { finished } from "../api/jobs";
import { edit } from "../api/queries";
import { IconButton } from "../shared/IconButton";
import { Swatches } from "../shared/Swatches";
import { clearSelection } from "../state/selection";
import { announce, choose, makeNodes, useChosen } from "./actions";

/** Rename, merge, split and recolour the selected classes, and make nodes of all. */
export function ClassActions({ labelling }: { labelling: string }) {
  const names = useChosen(labelling);
  const [name = ""] = names;
  const single = names.length === 1;

  async function merge(form: FormData) {
    const into = String(form.get("into")).trim();
    if (await edit(api.POST("/api/labellings/merge", { body: { labelling, names, into } }))) choose(labelling, into);
  }
  async function split(form: FormData) {
    const body = { labelling, name, k: Number(form.get("k")) };
    const made = await finished<Schemas["Made"]>(api.POST("/api/clusters/split", { body }));
    if (!made) return;
    clearSelection();
    announce(made);
  }
  function recolour(form: FormData) {
    edit(api.POST("/api/labellings/recolour", { body: { labelling, name, colour: String(form.get("colour")) } }));
  }
  const newName = (verb: string) => (
    <>
      <TextInput
        name="into"
        aria-label="New name"
        defaultValue={name}
        maxLength={200}
        required
        data-autofocus
        onFocus={(event) => event.target.select()}
      />
      <Button type="submit">{verb}</Button>
    </>
  );

  return (
    <Group className="class-actions" gap={2} wrap="nowrap">
      <Asking icon={Pencil} label="Rename" enabled={single} onSubmit={merge}>
        {newName("Rename")}
      </Asking>
      <Asking icon={Merge} label="Merge" enabled={names.length > 1} onSubmit={merge}>
        {newName("Merge")}
      </Asking>
      <Asking icon={Split} label="Split" enabled={single} onSubmit={split}>
        <NumberInput name="k" aria-label="Subclasses" w={64} defaultValue={2} min={2} max={200} data-autofocus />
        <Button type="submit">Split by clustering</Button>
      </Asking>
      <Asking icon={Palette} label="Recolour" enabled={single} onSubmit={recolour}>
        <Swatches />
      </Asking>
      <Text size="xs" c="dimmed" truncate flex={1} px={6}>
        {["Click a class", "Shift-click more"][names.length] ?? `${names.length} classes`}
      </Text>
      <Button variant="default" px={8} flex="none" leftSection={<ListTree />} onClick={() => makeNodes(labelling)}>
        Make nodes
      </Button>
    </Group>
  );
}

interface AskingProps {
  icon: LucideIcon;
  label: string;
  enabled: boolean;
  onSubmit: (form: FormData) => void;
  children: ReactNode;
}

/** A button that first asks for a value, in a small form. */
function Asking({ icon, label, enabled, onSubmit, children }: AskingProps) {
  const [opened, setOpened] = useState(false);
  return (
    <Popover opened={opened && enabled} onChange={setOpened} position="top-start" trapFocus>
      <Popover.Target>
        <IconButton icon={icon} label={label} disabled={!enabled} onClick={() => setOpened(!opened)} />
      </Popover.Target>
      <Popover.Dropdown p="xs">
        <form
          className="class-form"
          onSubmit={(event) => {
            event.preventDefault();
            onSubmit(new FormData(event.currentTarget, event.nativeEvent.submitter));
            setOpened(false);
          }}
        >
          {children}
        </form>
      </Popover.Dropdown>
    </Popover>
  );
}
