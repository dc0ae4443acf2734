import { Button, Select, UnstyledButton } from "@mantine/core";
import { ArrowRight } from "lucide-react";
import type { Schemas } from "../api/client";
import { useDraft } from "./draft";
import { Card, Step, Typed } from "./parts";
import { FIELDS, type Reading, thumbnailUrl } from "./requests";
import { Trial } from "./Trial";

const DEFAULT = "";
const SEGMENTERS = [
  { value: DEFAULT, label: "Built-in network" },
  { value: "watershed", label: "Threshold and watershed" },
  { value: "cellpose", label: "Cellpose, if it is installed" },
];
const FEATURES = [
  { value: DEFAULT, label: "Everything on plates, means on slides" },
  { value: "markers", label: "Each channel's mean, and shape" },
  { value: "basic", label: "Shape and intensity, by compartment" },
  { value: "full", label: "Everything, with texture" },
];
const LENGTHS = [
  ["diameter", FIELDS.diameter, "Of a typical nucleus"],
  ["cell_radius", FIELDS["cell-radius"], "Of a cell, past its nucleus"],
  ["min_diameter", FIELDS["min-diameter"], "Nucleus that is kept"],
  ["max_diameter", FIELDS["max-diameter"], "Nucleus that is kept"],
] as const;

function useChoices(reading: Reading) {
  const [draft, change] = useDraft();
  const choices = draft.choices ?? reading.remembered;
  return [choices, (more: Schemas["Choices"]) => change({ choices: { ...choices, ...more } })] as const;
}

export function CellsStep({ reading }: { reading: Reading }) {
  const [draft, change] = useDraft();
  const [choices, choose] = useChoices(reading);
  const image = (draft.image && reading.images.includes(draft.image) ? draft.image : reading.images[0]) ?? "";
  const withChannels = reading.other_panels.includes(image) ? (reading.images[0] ?? "") : image;
  const asking = reading.needs_segmenting && !choices.nuclei && !reading.nuclei;
  return (
    <Step
      title={asking ? "Which channel shows the nuclei?" : "Do the outlines fit your cells?"}
      lead={
        asking
          ? "Cells are found by their nuclei. Click the picture that shows them."
          : reading.needs_segmenting
            ? "Nuclei are outlined in yellow and cells in white, as the run will outline them. Look at a few fields."
            : "These images came with their cells, which are used as they are."
      }
      side={<Choosing reading={reading} />}
      onBack={() => change({ step: "Check" })}
      actions={
        <>
          {Object.values(draft.chosen).some(Boolean) && (
            <Button size="sm" variant="default" onClick={() => change({ step: "Run", onlyAdd: true })}>
              Add without finding cells
            </Button>
          )}
          <Button
            size="sm"
            rightSection={<ArrowRight />}
            disabled={asking}
            onClick={() => change({ step: "Run", onlyAdd: false })}
          >
            Looks right
          </Button>
        </>
      }
    >
      {asking ? (
        <div className="start-channels start-asking">
          {reading.channels.map((name) => (
            <UnstyledButton key={name} onClick={() => choose({ nuclei: name })}>
              <img src={thumbnailUrl(reading, withChannels, name)} alt="" loading="lazy" />
              {name}
            </UnstyledButton>
          ))}
        </div>
      ) : (
        <Trial reading={reading} image={image} choices={choices} />
      )}
    </Step>
  );
}

function Choosing({ reading }: { reading: Reading }) {
  const [choices, choose] = useChoices(reading);
  const { channels, rgb, pixel_size: pixelSize } = reading;
  const nuclei = choices.nuclei ?? reading.nuclei;
  const segmenter = choices.segmenter === "net" ? DEFAULT : (choices.segmenter ?? DEFAULT);
  /** The last run may have named a channel by its number, or a trained model. */
  const withOwn = (options: (string | { value: string; label: string })[], own?: string | null) =>
    !own || options.some((each) => (typeof each === "string" ? each : each.value) === own)
      ? options
      : [...options, own];
  return (
    <>
      {reading.needs_segmenting && (
        <Card title="Finding cells">
          <Select
            label={FIELDS.nuclei}
            placeholder="Choose a channel"
            data={withOwn([...new Set([...(rgb ? ["hematoxylin"] : []), ...channels])], nuclei)}
            value={nuclei}
            onChange={(nuclei) => choose({ nuclei })}
          />
          <Select
            label={FIELDS["cell-channel"]}
            data={withOwn(
              [
                { value: DEFAULT, label: "A ring around each nucleus" },
                ...channels.map((value) => ({ value, label: `As far as ${value} reaches` })),
              ],
              choices.cell_channel,
            )}
            value={choices.cell_channel ?? DEFAULT}
            onChange={(name) => choose({ cell_channel: name || null })}
          />
          <Select
            label={FIELDS.segmenter}
            data={withOwn(SEGMENTERS, segmenter)}
            value={segmenter}
            onChange={(name) => choose({ segmenter: name || null })}
          />
          <div className="start-lengths">
            {LENGTHS.map(([name, label, description]) => (
              <Typed
                key={name}
                label={label}
                description={description}
                placeholder="Automatic"
                rightSection={<small>{pixelSize ? "µm" : "px"}</small>}
                value={choices[name]}
                onCommit={(text) => choose({ [name]: text })}
              />
            ))}
          </div>
        </Card>
      )}
      <Card title={FIELDS.features} note="Of each cell. More takes longer.">
        <Select
          aria-label={FIELDS.features}
          data={withOwn(FEATURES, choices.features)}
          value={choices.features ?? DEFAULT}
          onChange={(name) => choose({ features: name || null })}
        />
      </Card>
    </>
  );
}
