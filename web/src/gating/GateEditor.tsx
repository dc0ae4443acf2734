import { Button, Group, NativeSelect, NumberInput, Text, Tooltip } from "@mantine/core";
import { useHotkeys } from "@mantine/hooks";
import { type ReactNode, useEffect } from "react";
import { api, type Schemas } from "../api/client";
import { edit } from "../api/queries";
import { SCALE_CHOICES, type Scale } from "../plots/axis";
import { useFeatures } from "../plots/features";
import { Sized } from "../plots/Sized";
import { formatCount } from "../shared/format";
import { Notice } from "../shared/Notice";
import { SELECTED } from "../shared/palettes";
import { Borderline } from "./Borderline";
import { GateHistogram } from "./GateHistogram";
import { share } from "./MarkerList";
import { selectPositives, useMarkerChannels } from "./overlay";
import { useGate } from "./useGate";

const BASES: Record<Schemas["GateHistogram"]["basis"], string> = {
  valley: "Proposed between two peaks.",
  tail: "Proposed above the only peak; check it in the image.",
  sparse: "Proposed among sparse counts; check it in the image.",
  broad: "Proposed within one broad peak; check it in the image.",
  none: "No cells stand out: all may be negative, or all positive.",
};
const NUDGE = 0.005;

interface Props {
  summary: Schemas["GateSummary"];
  scope: Schemas["Scope"];
  images: number;
  scale: Scale | null;
  onScale: (scale: Scale | null) => void;
  /** Whether the image shows the positive cells. It does from the first time that the threshold moves. */
  live: boolean;
  onLive: () => void;
  onNext: () => void;
  children: ReactNode;
}

export function GateEditor({ summary, scope, images, scale, onScale, live, onLive, onNext, children }: Props) {
  const { feature, gate, gated_images: gatedImages } = summary;
  const { nameOf, channelOf } = useFeatures();
  const { histogram, error, threshold, tried, trial, moving, ...act } = useGate({ scope, feature, gate, scale });
  const channels = useMarkerChannels(channelOf(feature));
  const saved = gate?.threshold === tried && (Boolean(scope.image) || gate?.image === null);
  const within = images > 1 ? (scope.image ?? null) : null;

  useEffect(() => {
    if (moving) onLive();
  }, [moving, onLive]);
  // biome-ignore lint/correctness/useExhaustiveDependencies: the selection keeps to the active node.
  useEffect(() => {
    if (live && tried !== undefined) selectPositives(feature, tried, saved, within);
  }, [live, feature, tried, saved, within, scope.node]);

  const keep = async () => threshold !== undefined && !saved && (await act.save(threshold));
  const accept = () => keep().then(onNext);
  useHotkeys([
    [",", () => act.nudge(-NUDGE)],
    [".", () => act.nudge(NUDGE)],
    ["G", accept],
  ]);

  async function addNodes() {
    await keep();
    for (const positive of [true, false]) {
      const name = `${nameOf(feature)}${positive ? "+" : "−"}`;
      const body = { name, recipe: { kind: "gated" as const, feature, positive }, parent: scope.node };
      if (!(await edit(api.POST("/api/nodes", { body })))) return;
    }
  }

  function typed(text: string) {
    const value = Number.parseFloat(text);
    if (Number.isFinite(value) && value !== rounded) act.save(value);
  }

  const rounded = Number(threshold?.toPrecision(6));
  const state = saved
    ? `Saved${images > 1 ? `; ${gatedImages} of ${images} images are gated` : ""}.`
    : "Not saved yet.";
  return (
    <div className="plot-panel gate-editor" aria-busy={(moving && !saved) || undefined}>
      <div className="plot-tools">
        <Text size="sm" fw={600} maw={160} truncate>
          {nameOf(feature)}
        </Text>
        {threshold !== undefined && (
          <NumberInput
            key={rounded}
            aria-label="Positive above"
            w={92}
            leftSection=">"
            defaultValue={rounded}
            onBlur={(event) => typed(event.target.value)}
            onKeyDown={(event) => event.key === "Enter" && event.currentTarget.blur()}
            hideControls
          />
        )}
        <NativeSelect
          aria-label="Scale"
          data={SCALE_CHOICES.slice(1)}
          value={histogram?.axis.scale ?? "log"}
          onChange={(event) => onScale(event.target.value as Scale)}
        />
        {children}
        <Group gap={6} ml="auto" wrap="nowrap">
          <Tooltip label="Save, and go to the next marker (G). The keys , and . nudge; J and K change marker.">
            <Button onClick={accept} disabled={!histogram}>
              {saved ? "Next" : "Accept"}
            </Button>
          </Tooltip>
          <Tooltip label="Add the positive and the negative cells under the active node. They follow the gate.">
            <Button variant="default" onClick={addNodes} disabled={!histogram}>
              Add nodes
            </Button>
          </Tooltip>
        </Group>
      </div>
      {error && <Notice>{error.message}</Notice>}
      {histogram && threshold !== undefined && !error && (
        <div className="gate-body">
          <div className="gate-plot">
            <Sized>
              {(width, height) => (
                <GateHistogram
                  name={nameOf(feature)}
                  {...{ histogram, threshold, width, height }}
                  onDrag={act.move}
                  onDrop={act.save}
                />
              )}
            </Sized>
            <div className="plot-key">
              {trial && (
                <Text span size="xs" fw={600} c={SELECTED} data-testid="positives">
                  {formatCount(trial.positive)} positive, {share(trial)}
                </Text>
              )}
              <span>{gate || moving ? state : BASES[histogram.basis]}</span>
            </div>
          </div>
          {trial && channels.length > 0 && (
            <div className="gate-crops">
              <Borderline title="Just below" cells={trial.below} channels={channels} />
              <Borderline title="Just above" cells={trial.above} channels={channels} />
            </div>
          )}
        </div>
      )}
    </div>
  );
}
