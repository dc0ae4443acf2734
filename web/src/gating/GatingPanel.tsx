import { SegmentedControl } from "@mantine/core";
import { useHotkeys } from "@mantine/hooks";
import { useState } from "react";
import { api } from "../api/client";
import { useServer } from "../api/queries";
import { useImageName, useStudy } from "../api/study";
import type { Scale } from "../plots/axis";
import { useFeatures } from "../plots/features";
import { Notice } from "../shared/Notice";
import { getView, useSettings, useView } from "../state/view";
import { GateEditor } from "./GateEditor";
import { MarkerList } from "./MarkerList";
import { useSolo } from "./overlay";
import "../plots/plots.css";
import "./gating.css";

const DEFAULTS = { feature: "", scale: null as Scale | null, reach: "image" };
const REACHES = [
  { value: "image", label: "This image" },
  { value: "all", label: "All images" },
];
const NUCLEAR = /dapi|hoechst|dna/i;

export default function GatingPanel() {
  const [settings, change] = useSettings("gating", DEFAULTS);
  const { channelOf } = useFeatures();
  const [image = "", images] = [useImageName(), useStudy()?.images ?? 0];
  const node = useView((view) => view.node);
  // Merely opening the panel does not take away a selection.
  const [live, setLive] = useState(() => getView().selection === null);
  const scope = { node, image: settings.reach === "all" ? null : image };
  const body = { scope, image };
  const { data } = useServer(
    ["gates", body],
    async () => ({ data: { scope, summaries: (await api.POST("/api/gating/summaries", { body })).data ?? [] } }),
    { enabled: image !== "" },
  );
  const summaries = data?.summaries ?? [];
  const summary =
    summaries.find(({ feature }) => feature === settings.feature) ??
    summaries.find(({ feature }) => !NUCLEAR.test(feature)) ??
    summaries[0];
  useSolo(live && summary ? channelOf(summary.feature) : undefined);

  function choose(feature: string) {
    change({ feature, scale: null });
    setLive(true);
  }
  function step(by: number) {
    const next = summary && summaries[summaries.indexOf(summary) + by];
    if (next) choose(next.feature);
  }
  useHotkeys([
    ["J", () => step(1)],
    ["K", () => step(-1)],
  ]);

  if (!data) return null;
  if (!summary) return <Notice>There is nothing to gate yet. Measure the cells with: phenolens run</Notice>;
  return (
    <div className="gating">
      <MarkerList summaries={summaries} chosen={summary.feature} onChoose={choose} />
      <GateEditor
        key={JSON.stringify([summary.feature, data.scope])}
        {...{ summary, images, live }}
        scope={data.scope}
        scale={settings.scale}
        onScale={(scale) => change({ scale })}
        onLive={() => setLive(true)}
        onNext={() => step(1)}
      >
        {images > 1 && (
          <SegmentedControl
            aria-label="Gate"
            data={REACHES}
            value={settings.reach}
            onChange={(reach) => change({ reach })}
          />
        )}
      </GateEditor>
    </div>
  );
}
