import { Button, Group, Loader, SegmentedControl, Text } from "@mantine/core";
import { CloudKey } from "../plots/CloudKey";
import { CloudLead } from "../plots/CloudLead";
import { WholePlot } from "../plots/CloudPlot";
import { useClouds } from "../plots/clouds";
import { FeaturePicker } from "../plots/FeaturePicker";
import { useFeatures } from "../plots/features";
import { Sized } from "../plots/Sized";
import { Notice } from "../shared/Notice";
import { ScopeSwitch } from "../shared/ScopeSwitch";
import { useScope } from "../state/selection";
import { ROOT, useSettings } from "../state/view";
import { useProjection } from "./useProjection";
import "../plots/plots.css";

const ID = "projection";
const DEFAULTS = { method: "PCA", features: null as string[] | null };

export default function ProjectionPanel() {
  const [settings, change] = useSettings(ID, DEFAULTS);
  const { ready, markers, has } = useFeatures();
  const { show, node } = useScope(ID);
  const features = settings.features?.filter(has) ?? markers;
  const request = { features, node: show === "everything" ? ROOT : node };
  const { projection, error, waiting } = useProjection(request, settings.method === "UMAP", features.length >= 2);
  const { clouds } = useClouds(ID, projection ? [projection.x, projection.y] : [], null, 50_000);
  const tooFew = ready && features.length < 2;
  const problem = error?.message ?? (tooFew && "A projection needs two features or more. Choose them above.");

  function title(index: number) {
    const feature = clouds?.shown.axes[index]?.feature ?? "";
    const share = [projection?.x, projection?.y].includes(feature) ? projection?.explained[index] : undefined;
    const name = feature.replace(/@.*/, "");
    return share === undefined ? name : `${name} (${Math.round(100 * share)}% of variance)`;
  }

  return (
    <div className="plot-panel">
      {clouds && !problem && <CloudLead clouds={clouds} placed={`placed by ${features.length} features`} />}
      <div className="plot-tools">
        <ScopeSwitch id={ID} />
        <SegmentedControl
          aria-label="Method"
          data={["PCA", "UMAP"]}
          value={settings.method}
          onChange={(method) => change({ method })}
        />
        <FeaturePicker chosen={features} onChange={(chosen) => change({ features: chosen })} reset="Use all markers" />
      </div>
      {waiting && <Waiting {...waiting} />}
      {problem ? (
        <Notice>{problem}</Notice>
      ) : clouds ? (
        <>
          <Sized>
            {(width, height) => (
              <WholePlot id={ID} x={0} y={1} {...{ clouds, width, height }} xTitle={title(0)} yTitle={title(1)} />
            )}
          </Sized>
          <CloudKey id={ID} clouds={clouds} says="Each dot is a cell, and similar cells lie together." />
        </>
      ) : (
        <Loader m="auto" size="sm" aria-busy />
      )}
    </div>
  );
}

function Waiting({ job, cancel, restart }: Exclude<ReturnType<typeof useProjection>["waiting"], "" | undefined>) {
  const stopped = job.state === "cancelled" || job.state === "failed";
  const working = `UMAP follows. ${job.stage || "Starting"}. The first one after installing takes a minute more.`;
  return (
    <Group px={12} gap="xs" wrap="nowrap" role="status">
      {!stopped && <Loader size={14} />}
      <Text size="xs" c="dimmed" flex={1}>
        {stopped ? (job.reason ?? "UMAP was cancelled.") : working}
      </Text>
      <Button size="compact-xs" variant="default" onClick={stopped ? restart : cancel}>
        {stopped ? "Start again" : "Cancel"}
      </Button>
    </Group>
  );
}
