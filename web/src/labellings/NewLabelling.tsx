import { Alert, Button, FileInput, Menu, Modal, MultiSelect, Select, Stack, TextInput } from "@mantine/core";
import { Bubbles, FileSpreadsheet, ListTree, Plus, SlidersHorizontal } from "lucide-react";
import { useState } from "react";
import { api, body, type Schemas } from "../api/client";
import { queryClient, statusQuery } from "../api/queries";
import { useNodes } from "../api/study";
import { IconButton } from "../shared/IconButton";
import { upload } from "../shared/upload";
import { openPanel } from "../shell/panels";
import { ROOT } from "../state/view";
import { announce } from "./actions";

const SOURCES = {
  rules: { icon: SlidersHorizontal, title: "From gates and rules", name: "Phenotype" },
  nodes: { icon: ListTree, title: "From nodes, to train on", name: "Training" },
  table: { icon: FileSpreadsheet, title: "From a table", name: "Imported" },
};
const UNITS = [
  { value: "log", label: "log1p, as scimap has them" },
  { value: "linear", label: "The values themselves" },
];
const TABLES = ".csv,.tsv,.txt,.gz,.xlsx,.parquet";

type Source = keyof typeof SOURCES;

export function NewLabelling({ wide }: { wide?: boolean }) {
  const [source, setSource] = useState<Source | null>(null);
  return (
    <>
      <Menu position="bottom-end">
        <Menu.Target>
          {wide ? (
            <Button leftSection={<Plus />}>New labelling</Button>
          ) : (
            <IconButton icon={Plus} label="New labelling" />
          )}
        </Menu.Target>
        <Menu.Dropdown>
          <Menu.Item leftSection={<Bubbles />} onClick={() => openPanel("cluster")}>
            By clustering
          </Menu.Item>
          {Object.entries(SOURCES).map(([key, { icon: Icon, title }]) => (
            <Menu.Item key={key} leftSection={<Icon />} onClick={() => setSource(key as Source)}>
              {title}
            </Menu.Item>
          ))}
        </Menu.Dropdown>
      </Menu>
      {source && (
        <Modal opened title={SOURCES[source].title} onClose={() => setSource(null)}>
          <Form source={source} onDone={() => setSource(null)} />
        </Modal>
      )}
    </>
  );
}

function Form({ source, onDone }: { source: Source; onDone: () => void }) {
  const [name, setName] = useState(SOURCES[source].name);
  const [file, setFile] = useState<File | null>(null);
  const [gates, setGates] = useState<File | null>(null);
  const [units, setUnits] = useState<string | null>("log");
  const [column, setColumn] = useState("");
  const [nodes, setNodes] = useState<string[]>([]);
  const [state, setState] = useState<{ busy?: boolean; error?: string }>({});
  const choices = useNodes().data?.nodes.filter(({ id, excluded }) => id !== ROOT && !excluded) ?? [];

  async function make(): Promise<Schemas["Made"]> {
    if (!file) return body(api.POST("/api/labellings/from-nodes", { body: { name, nodes: nodes.map(Number) } }));
    const table = await upload(file);
    if (source === "table") return body(api.POST("/api/labellings/from-file", { body: { name, table, column } }));
    const given = { gates: gates && (await upload(gates)), scale: units === "linear" ? ("linear" as const) : null };
    return body(api.POST("/api/labellings/from-rules", { body: { name, rules: table, ...given } }));
  }
  async function submit() {
    setState({ busy: true });
    try {
      const made = await make();
      await queryClient.refetchQueries(statusQuery);
      announce(made);
      onDone();
    } catch (error) {
      setState({ error: (error as Error).message });
    }
  }
  const picker = { size: "xs", accept: TABLES, placeholder: "Choose a file" };

  return (
    <Stack gap="sm">
      <TextInput label="Name" value={name} onChange={(event) => setName(event.target.value)} />
      {source === "rules" && (
        <>
          <FileInput
            {...picker}
            label="Rules"
            description="A table in scimap’s form: a row for each class, with its parent (or “all”), its name, and “pos” or “neg” under the markers that decide it"
            onChange={setFile}
          />
          <FileInput
            {...picker}
            label="Gates (optional)"
            description="A table of thresholds from scimap or Gater. Without it, those of the Gating panel are used"
            clearable
            onChange={setGates}
          />
          {gates && <Select label="The gates’ units" data={UNITS} value={units} onChange={setUnits} />}
        </>
      )}
      {source === "table" && (
        <>
          <FileInput {...picker} label="Table" description="Cell ids, images and classes" onChange={setFile} />
          <TextInput
            label="Column of classes"
            placeholder="Only needed if several could be"
            value={column}
            onChange={(event) => setColumn(event.target.value)}
          />
        </>
      )}
      {source === "nodes" && (
        <MultiSelect
          label="Nodes"
          description="Each node of the tree that you choose is a class, and a node below another is its subclass"
          data={choices.map(({ id, name }) => ({ value: String(id), label: name }))}
          value={nodes}
          onChange={setNodes}
          placeholder={choices.length ? "Choose the classes" : "First save a selection in the Tree panel"}
          disabled={choices.length === 0}
          searchable
        />
      )}
      {state.error && <Alert color="red">{state.error}</Alert>}
      <Button ml="auto" loading={state.busy} disabled={!name.trim() || !(file || nodes.length > 0)} onClick={submit}>
        Make the labelling
      </Button>
    </Stack>
  );
}
