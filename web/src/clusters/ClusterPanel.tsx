import "../labellings/labellings.css";
import { Lead } from "../shared/Lead";
import "./clusters.css";
import { Button, Group, NumberInput, Select, Text, TextInput } from "@mantine/core";
import { useState } from "react";
import { api, type Schemas } from "../api/client";
import { finished } from "../api/jobs";
import { useServer } from "../api/queries";
import { useCountedNodes } from "../api/study";
import { announce } from "../labellings/actions";
import { ClassActions } from "../labellings/ClassActions";
import { FeaturePicker } from "../plots/FeaturePicker";
import { useFeatures } from "../plots/features";
import { bare, counted } from "../shared/format";
import { Notice } from "../shared/Notice";
import { ROOT, useSettings, useView } from "../state/view";
import { ClusterHeatMap } from "./ClusterHeatMap";
import { type KScore, ScanCurves } from "./ScanCurves";

type Method = NonNullable<Schemas["ClusterRequest"]["method"]>;

const DEFAULTS = { k: 6, method: "em" as Method, features: null as string[] | null, shown: "" };
const METHODS = [
  { value: "em", label: "EM" },
  { value: "kmeans", label: "k-means" },
  { value: "graph", label: "Graph" },
];
const SCANNED = 11;

export default function ClusterPanel() {
  const [{ k, method, features, shown }, change] = useSettings("cluster", DEFAULTS);
  const { markers, labellings, has, nameOf } = useFeatures();
  const within = useView((view) => view.node);
  const subset = useCountedNodes().data?.nodes.find(({ id }) => id === within);
  const clusterings = useServer(["clusterings"], () => api.GET("/api/clusters")).data;
  const [typed, setTyped] = useState<{ within: number; name: string }>();
  const [busy, setBusy] = useState<"cluster" | "scan">();
  const [scan, setScan] = useState<{ of: string; scores: KScore[] } | null>(null);
  if (!subset || !clusterings) return null;

  const using = features?.filter(has) ?? markers;
  const cells = { within, using, method };
  const usual = within === ROOT ? "Clusters" : `Clusters of ${subset.name}`;
  const name = typed?.within === within ? typed.name : usual;
  const labelling = clusterings.find((each) => each === shown) ?? clusterings.at(-1);
  const ready = !busy && using.length > 0 && subset.count > 1;

  async function run() {
    setBusy("cluster");
    const made = await finished<Schemas["Made"]>(api.POST("/api/clusters", { body: { ...cells, k, name } }));
    setBusy(undefined);
    if (!made) return;
    change({ shown: made.labelling });
    announce(made);
  }
  async function scanAround(most: number) {
    setBusy("scan");
    const first = Math.max(2, k - Math.floor(SCANNED / 2));
    const ks = Array.from({ length: SCANNED }, (_, step) => first + step).filter((each) => each <= most);
    const scores = await finished<KScore[]>(api.POST("/api/clusters/scan", { body: { ...cells, ks } }));
    setBusy(undefined);
    setScan(scores && { of: JSON.stringify(cells), scores });
  }

  return (
    <div className="class-panel">
      <div className="cluster-form">
        <Group gap={4} wrap="nowrap">
          <Lead truncate flex={1} title={using.map(nameOf).join(", ")}>
            {counted(subset.count, "cell")} of “{subset.name}”, on{" "}
            {using.length > 3 ? counted(using.length, "feature") : using.map(nameOf).join(", ") || "no features"}
          </Lead>
          <FeaturePicker chosen={using} onChange={(chosen) => change({ features: chosen })} reset="Use all markers" />
        </Group>
        <Group gap={6} wrap="nowrap">
          <Select
            aria-label="Method"
            flex={1}
            data={METHODS}
            value={method}
            onChange={(to) => change({ method: to as Method })}
          />
          <NumberInput
            aria-label="Number of clusters"
            leftSection={<Text size="xs">k</Text>}
            w={80}
            min={2}
            max={200}
            allowDecimal={false}
            value={k}
            onChange={(to) => typeof to === "number" && change({ k: to })}
          />
          <Button
            variant="default"
            w={80}
            px={8}
            disabled={!ready}
            loading={busy === "scan"}
            onClick={() => scanAround(Math.min(200, subset.count))}
          >
            Scan k
          </Button>
        </Group>
        <Group gap={6} wrap="nowrap">
          <TextInput
            aria-label="Name"
            flex={1}
            maxLength={180}
            value={name}
            onChange={(event) => setTyped({ within, name: event.target.value })}
          />
          <Button w={80} px={8} disabled={!ready || !name.trim()} loading={busy === "cluster"} onClick={run}>
            {labellings.some((each) => bare(each).toLowerCase() === name.trim().toLowerCase()) ? "Replace" : "Cluster"}
          </Button>
        </Group>
      </div>
      <div className="class-scroll" aria-busy={busy !== undefined}>
        {scan?.of === JSON.stringify(cells) && (
          <ScanCurves scores={scan.scores} k={k} onPick={(to) => change({ k: to })} />
        )}
        {labelling ? (
          <ClusterHeatMap labelling={labelling}>
            <Select
              aria-label="Clustering"
              variant="filled"
              leftSection={<Text size="xs">Result</Text>}
              leftSectionWidth={54}
              data={clusterings.map((value) => ({ value, label: bare(value) }))}
              value={labelling}
              onChange={(to) => to && change({ shown: to })}
            />
          </ClusterHeatMap>
        ) : (
          !scan && (
            <Notice>
              Clustering sorts the active subset into k groups of cells with similar markers. Scan k if you are unsure
              how many there are.
            </Notice>
          )
        )}
      </div>
      {labelling && <ClassActions labelling={labelling} />}
    </div>
  );
}
