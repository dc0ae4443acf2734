import { Button, Group, MultiSelect, Select, Stack } from "@mantine/core";
import { useState } from "react";
import { api } from "../api/client";
import { finished } from "../api/jobs";
import { useColumns, useNodes } from "../api/study";
import { useLabelSettings } from "../label/settings";
import { FeaturePicker } from "../plots/FeaturePicker";
import { useFeatures } from "../plots/features";
import { bare } from "../shared/format";
import { ROOT, useSettings } from "../state/view";
import { TREE_LABELLING } from "../viewer/useCells";

const DEFAULTS = { labels: "", nodes: [] as string[], model: "auto", features: [] as string[], group: "" };

interface Props {
  kinds: Record<string, string>;
  onTrained: (id: string) => void;
}

export function TrainForm({ kinds, onTrained }: Props) {
  const [{ labels: chosen, nodes, model, features, group }, change] = useSettings("training", DEFAULTS);
  const [{ labelling: labelled }] = useLabelSettings();
  const columns = useColumns();
  const { has } = useFeatures();
  const tree = useNodes().data?.nodes.filter(({ id }) => id !== ROOT);
  const [busy, setBusy] = useState(false);
  if (!columns || !tree) return null;

  const named = columns.labellings.filter((each) => each !== TREE_LABELLING);
  const sources = [
    ...named.map((value) => ({ value, label: bare(value) })),
    ...(tree.length > 1 ? [{ value: TREE_LABELLING, label: "Nodes of the tree" }] : []),
  ];
  const source =
    sources.find(({ value }) => value === chosen) ?? sources.find(({ label }) => label === labelled) ?? sources[0];
  if (!source) return null;
  const ofTree = source.value === TREE_LABELLING;
  const nodeNames = [...new Set(tree.map(({ name }) => name))];
  const classes = nodes.filter((name) => nodeNames.includes(name));
  const using = features.filter(has);
  const groups = columns.categories.filter((each) => each !== source.value);

  async function train() {
    setBusy(true);
    const taught = ofTree ? { nodes: classes } : { labels: source?.value };
    const body = { ...taught, model, using: using.length ? using : null, group: groups.includes(group) ? group : null };
    const id = await finished<string>(api.POST("/api/models", { body }));
    setBusy(false);
    if (id) onTrained(id);
  }
  return (
    <Stack gap={6} className="model-form">
      <Group gap={6} wrap="nowrap" grow>
        <Select label="Learn" data={sources} value={source.value} onChange={(to) => to && change({ labels: to })} />
        <Select
          label="With"
          data={Object.entries(kinds).map(([value, label]) => ({ value, label }))}
          value={model}
          maxDropdownHeight={360}
          onChange={(to) => to && change({ model: to })}
        />
      </Group>
      {ofTree && (
        <MultiSelect
          aria-label="Nodes"
          placeholder="A node for each class"
          data={nodeNames}
          value={classes}
          onChange={(to) => change({ nodes: to })}
        />
      )}
      <Group gap={6} wrap="nowrap">
        <Select
          aria-label="Held out"
          flex={1}
          data={[
            { value: "", label: "Hold out: automatic" },
            ...groups.map((value) => ({ value, label: `Hold out: ${bare(value)}` })),
          ]}
          value={groups.includes(group) ? group : ""}
          onChange={(to) => change({ group: to ?? "" })}
        />
        <span className="model-note">{using.length || "All"} features</span>
        <FeaturePicker chosen={using} onChange={(to) => change({ features: to ?? [] })} reset="Use all features" />
        <Button px={16} loading={busy} disabled={ofTree && classes.length < 2} onClick={train}>
          Train
        </Button>
      </Group>
    </Stack>
  );
}
