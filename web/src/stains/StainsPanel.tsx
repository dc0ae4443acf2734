import { Badge, Code, Group, SegmentedControl, Select, Stack, Table, Text, Title } from "@mantine/core";
import { api, type Schemas } from "../api/client";
import { useServer } from "../api/queries";
import { useImage } from "../api/study";
import { counted, formatRange } from "../shared/format";
import { Lead } from "../shared/Lead";
import { type Mode, markerOf, useComparing, usePictures } from "./comparison";

const MODES: { value: Mode; label: string }[] = [
  { value: "swipe", label: "Swipe" },
  { value: "beside", label: "Side by side" },
  { value: "off", label: "Off" },
];
const SCORES = {
  pearson: "Tile Pearson",
  spearman: "Tile Spearman",
  precision: "Cell precision",
  recall: "Cell recall",
  ssim: "SSIM",
  psnr: "PSNR (dB)",
};

const figure = (value: number | null | undefined) => value?.toFixed(Math.abs(value) < 10 ? 2 : 1) ?? "–";

export default function StainsPanel() {
  const image = useImage().data;
  const listed = useServer(["stain models"], () => api.GET("/api/stains/models"), { follows: "data" }).data;
  return (
    <Stack p="sm" pt={0} gap="md" h="100%" style={{ overflow: "auto" }}>
      {image?.attached_channels.length === 0 ? (
        <Text size="sm" c="dimmed">
          This image has no virtual stain. Make one with <Code>phenolens stain apply</Code>, and add it with{" "}
          <Code>phenolens stain attach</Code>.
        </Text>
      ) : (
        <Stack gap={6}>
          {image && listed && <Lead>{describe(image, listed.models)}</Lead>}
          <Choices image={image} />
        </Stack>
      )}
      {listed?.models.map((model) => (
        <Model key={model.name} model={model} />
      ))}
      {listed?.problems.map((problem) => (
        <Text key={problem} size="xs" c="red">
          {problem}
        </Text>
      ))}
    </Stack>
  );
}

function describe(image: Schemas["ImageInfo"], models: Schemas["ListedStain"][]): string {
  const predicted = image.predicted_channels.length;
  const held = `This image has ${counted(predicted, "predicted channel")}.`;
  const own = models.flatMap(({ scores }) => Object.values(scores).map(({ pearson }) => pearson?.[0]));
  const plain = models.flatMap(({ baseline }) => Object.values(baseline).map(({ pearson }) => pearson));
  const [reached, baseline] = [own, plain].map((values) => formatRange(values, figure));
  if (!predicted || !reached) return held;
  const who = models.length > 1 ? "the study's models reach" : "the model reaches";
  return `${held} On held-out tiles, ${who} a Pearson r of ${reached}${baseline && ` (baseline ${baseline})`}.`;
}

function Choices({ image }: { image: Schemas["ImageInfo"] | undefined }) {
  const [{ mode, marker }, change] = useComparing();
  const { pictures = [], left, right } = usePictures(image);
  const titles = { data: pictures.map(({ title }) => title), allowDeselect: false };
  const markers = [
    ...new Set([left, right].flatMap((one) => (one?.in_colour === false ? one.layers.map(markerOf) : []))),
  ];
  return (
    <Stack gap="xs">
      <SegmentedControl
        aria-label="Comparison"
        data={MODES}
        value={mode}
        onChange={(to) => change({ mode: to as Mode })}
      />
      <Group grow gap="xs">
        <Select label="Left" {...titles} value={left?.title ?? null} onChange={(to) => change({ left: to ?? "" })} />
        <Select label="Right" {...titles} value={right?.title ?? null} onChange={(to) => change({ right: to ?? "" })} />
      </Group>
      {markers.length > 1 && (
        <Select
          label="Marker"
          placeholder="All"
          clearable
          data={markers}
          value={markers.includes(marker) ? marker : null}
          onChange={(to) => change({ marker: to ?? "" })}
        />
      )}
      {right?.model && (
        <Text size="xs" c="dimmed">
          Display ranges are fixed by the model, and are the same for the real and the virtual stain.
        </Text>
      )}
    </Stack>
  );
}

function Model({ model: { name, held_out, simulated, scores, baseline } }: { model: Schemas["ListedStain"] }) {
  const hasIntervals = Object.values(scores).some((own) => Object.values(own).some(([, low]) => low !== null));
  const titles = hasIntervals ? ["Model", "95% interval", "Baseline"] : ["Model", "Baseline"];
  return (
    <Stack component="article" aria-label={`Model ${name}`} gap={4}>
      <Group gap="xs">
        <Title order={6}>Model: {name}</Title>
        {simulated && (
          <Badge size="xs" variant="outline" color="yellow">
            Simulated data
          </Badge>
        )}
      </Group>
      <Text size="xs" c="dimmed">
        Scored on {held_out}, held out of training. The baseline predicts each pixel from its H&amp;E colour alone.
      </Text>
      {Object.entries(scores).map(([marker, own]) => (
        <Table key={marker} fz="xs" verticalSpacing={3} horizontalSpacing={4}>
          <Table.Thead>
            <Table.Tr>
              <Table.Th>{marker}</Table.Th>
              {titles.map((title) => (
                <Table.Th key={title} ta="right">
                  {title}
                </Table.Th>
              ))}
            </Table.Tr>
          </Table.Thead>
          <Table.Tbody>
            {Object.entries(SCORES).map(([score, title]) => {
              const [value, low = null, high] = own[score] ?? [];
              return (
                <Table.Tr key={score}>
                  <Table.Td>{title}</Table.Td>
                  <Table.Td ta="right" fw={600}>
                    {figure(value)}
                  </Table.Td>
                  {hasIntervals && (
                    <Table.Td ta="right" c="dimmed">
                      {low === null ? "–" : `${figure(low)} to ${figure(high)}`}
                    </Table.Td>
                  )}
                  <Table.Td ta="right" c="dimmed">
                    {figure(baseline[marker]?.[score])}
                  </Table.Td>
                </Table.Tr>
              );
            })}
          </Table.Tbody>
        </Table>
      ))}
    </Stack>
  );
}
