import { Button, Group, MultiSelect, Select, Text } from "@mantine/core";
import { useState } from "react";
import { api, type Schemas } from "../api/client";
import { finished } from "../api/jobs";
import { queryClient } from "../api/queries";
import { useCounts } from "../api/study";
import { useFeatures } from "../plots/features";
import { including, useSetup } from "../screen/setup";
import { bare } from "../shared/format";
import { useSettings } from "../state/view";
import { useOpen } from "./profiled";

type Setup = Schemas["ProfileSetup"];

const UNCHANGED: Setup = {};
const FEATURES = {
  measured: "The cells' measurements",
  tiles: "Tiles, with no segmentation",
  "cell-embeddings": "Embeddings of cells",
  "field-embeddings": "Embeddings of whole fields",
};
const METRICS = ["cosine", "pearson", "spearman", "kendall", "euclidean", "manhattan", "mahalanobis"];
const CLASSES = "classes:";

/** What the person chose, over the latest settings or, before the first run, what the plate map suggests. */
export function ProfileForm({ latest }: { latest?: Setup }) {
  const { setup: guessed, values, columns, ready } = useSetup();
  const { labellings } = useFeatures();
  const counts = useCounts();
  const [chosen, change] = useSettings("profiles setup", UNCHANGED);
  const [, open] = useOpen();
  const [running, setRunning] = useState(false);
  if (!ready || !counts) return null;

  const suggested: Setup = {
    controls: guessed.negative ?? values.find((value) => /=(dmso|vehicle)$/i.test(value)),
    treatment: [guessed.treatment, guessed.dose].filter(Boolean).join(),
    truth: columns.find((name) => /^(moa|mechanism)$/i.test(name)),
    batch: columns.find((name) => /^batch$/i.test(name)),
    features: counts.total ? null : "tiles",
  };
  const setup = { ...(latest ?? suggested), ...chosen };
  const treatment = setup.treatment ? setup.treatment.split(",") : [];
  const fractions = including(labellings.map(bare), setup.classes).map((name) => [
    CLASSES + name,
    `Classes of ${name}`,
  ]);

  async function run() {
    setRunning(true);
    const facts = await finished(api.POST("/api/profiles", { body: setup }));
    await queryClient.invalidateQueries({ queryKey: ["profiles"] });
    setRunning(false);
    if (facts) open({ settingUp: false, treatment: null });
  }

  const column = (part: "truth" | "batch") => ({
    data: including(columns, setup[part]),
    value: setup[part] ?? null,
    onChange: (value: string | null) => change({ [part]: value }),
    clearable: true,
  });
  return (
    <div className="card profiles">
      <Text size="xs" c="dimmed">
        A profile sums up the cells of a well. Profiling finds the treatments that change them, and those that act
        alike.
      </Text>
      <Select
        label="Negative controls"
        searchable
        limit={100}
        data={including(values, setup.controls)}
        value={setup.controls ?? null}
        onChange={(controls) => change({ controls })}
      />
      <MultiSelect
        label="Treatment"
        description="Wells that share these are replicates. The compound comes first."
        data={[...new Set([...columns, ...treatment])]}
        value={treatment}
        onChange={(names) => change({ treatment: names.join() })}
      />
      <Select label="Known mechanism" placeholder="None" {...column("truth")} />
      <Select label="Batch" placeholder="None" {...column("batch")} />
      <Select
        label="Made of"
        data={[...Object.entries(FEATURES), ...fractions].map(([value = "", label = ""]) => ({ value, label }))}
        value={setup.classes ? CLASSES + setup.classes : (setup.features ?? "measured")}
        allowDeselect={false}
        onChange={(value) =>
          change(
            value?.startsWith(CLASSES)
              ? { classes: value.slice(CLASSES.length), features: null }
              : { classes: null, features: value },
          )
        }
      />
      <Select
        label="Compared by"
        data={METRICS}
        value={setup.metric ?? "cosine"}
        allowDeselect={false}
        onChange={(metric) => change({ metric })}
      />
      <Group grow gap="xs">
        {latest && (
          <Button variant="default" onClick={() => open({ settingUp: false })}>
            Back
          </Button>
        )}
        <Button loading={running} aria-busy={running} disabled={!setup.controls || !treatment.length} onClick={run}>
          Profile the wells
        </Button>
      </Group>
    </div>
  );
}
