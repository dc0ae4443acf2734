import { Button, Checkbox, Group, Select, Stack, Table, Text, Title } from "@mantine/core";
import { useState } from "react";
import { api, type Schemas } from "../api/client";
import { edit, useStatus } from "../api/queries";
import { useColumns, useNodes } from "../api/study";
import { bare, formatCount, formatValue } from "../shared/format";
import { HeatMap } from "../shared/HeatMap";
import { Lead } from "../shared/Lead";
import { Notice } from "../shared/Notice";
import { select } from "../state/selection";
import { useSettings, useView } from "../state/view";
import { TREE_LABELLING } from "../viewer/useCells";

type Readouts = Schemas["SpatialReadouts"];
type Choice = string | null;

const DEFAULTS = { labelling: null as Choice, patient: null as Choice, compare: null as Choice, keep: false };
const SHOWN_COMPARISONS = 15;

const options = (names: string[] = []) => names.map((value) => ({ value, label: bare(value) }));

export default function SpatialPanel() {
  const [{ patient, compare, keep, ...settings }, change] = useSettings("spatial", DEFAULTS);
  const columns = useColumns();
  const within = useView((view) => view.node);
  const [started, setStarted] = useState<number>();
  const job = useStatus((status) => status.jobs.find(({ id }) => id === started)) as Schemas["SpatialJob"] | undefined;
  const labelling = settings.labelling ?? columns?.labellings[0] ?? null;
  const nodes = useNodes().data?.nodes;
  if (columns && !columns.has_positions) return <Notice>These cells have no positions.</Notice>;
  if (labelling === TREE_LABELLING && columns?.labellings.length === 1 && nodes?.length === 1) {
    return <Notice>Spatial read-outs are of classes. Gate or cluster the cells first, or save some nodes.</Notice>;
  }

  async function start() {
    if (!labelling) return;
    const body = { classes: labelling, settings: { within, patient, compare }, name: keep ? "Neighbourhood" : null };
    setStarted((await edit(api.POST("/api/spatial", { body })))?.data.id);
  }

  const samples = { data: options(columns?.categories), clearable: true, searchable: true, placeholder: "None" };
  return (
    <Stack p="sm" gap="sm" h="100%" style={{ overflow: "auto" }}>
      <Group grow gap="xs">
        <Select
          label="Classes"
          data={options(columns?.labellings)}
          value={labelling}
          onChange={(labelling) => change({ labelling })}
        />
        <Select label="Patient" {...samples} value={patient} onChange={(patient) => change({ patient })} />
        <Select label="Compare by" {...samples} value={compare} onChange={(compare) => change({ compare })} />
      </Group>
      <Group justify="space-between">
        <Checkbox
          size="xs"
          label="Keep neighbourhoods as a labelling"
          checked={keep}
          onChange={(event) => change({ keep: event.currentTarget.checked })}
        />
        <Button size="xs" loading={job?.state === "running"} aria-busy={job?.state === "running"} onClick={start}>
          Measure
        </Button>
      </Group>
      {job?.result ? (
        <Results readouts={job.result} />
      ) : (
        <Notice>{job?.reason ?? "Count the active subset's classes, and find which of them lie together."}</Notice>
      )}
    </Stack>
  );
}

function Results({ readouts }: { readouts: Readouts }) {
  const { classes, labelling, comparisons } = readouts;
  const selectPair = (...places: number[]) =>
    select({ kind: "class", labelling, classes: classes.filter((_, place) => places.includes(place)) });
  const pairs = { rows: classes, columns: classes, onPick: selectPair };
  return (
    <>
      <Lead>{readouts.finding}</Lead>
      {readouts.problems.map((problem) => (
        <Text key={problem} size="xs" c="dimmed">
          {problem}.
        </Text>
      ))}
      {comparisons.length > 0 && (
        <Rows
          title="Groups, with the patient as the unit"
          head={["Read-out", "Of", "p", "q"]}
          body={comparisons
            .slice(0, SHOWN_COMPARISONS)
            .map(({ readout, subject, p, q }) => [readout, subject, formatValue(p), formatValue(q)])}
        />
      )}
      <Title order={6}>Neighbours, against chance</Title>
      <HeatMap label="Enrichment" unit="log2 (observed / expected)" values={readouts.enrichment} centred {...pairs} />
      <Title order={6}>Distance from a row's class to a column's</Title>
      <HeatMap label="Distances" unit={`Median, ${readouts.unit}`} values={readouts.distances} {...pairs} />
      <Title order={6}>Neighbourhoods, the recurring mixtures</Title>
      <HeatMap
        label="Neighbourhoods"
        unit="Share of cells"
        values={readouts.composition}
        rows={readouts.neighbourhoods}
        columns={classes}
      />
      <Rows
        title="Counts"
        head={["Region", "Class", "Cells", `Per ${readouts.area_unit}`]}
        body={readouts.counts.map(({ region, name, cells, density }) => [
          region ?? "Whole image",
          name,
          formatCount(cells),
          formatValue(density),
        ])}
      />
    </>
  );
}

function Rows({ title, head, body }: { title: string; head: string[]; body: string[][] }) {
  return (
    <>
      <Title order={6}>{title}</Title>
      <Table fz="xs" verticalSpacing={2} data={{ head, body }} />
    </>
  );
}
