import { NativeSelect } from "@mantine/core";
import { Grid2x2, Maximize2, Ruler as RulerIcon } from "lucide-react";
import { useState } from "react";
import { SCALE_CHOICES, type Scale } from "../plots/axis";
import { CloudKey } from "../plots/CloudKey";
import { CloudLead } from "../plots/CloudLead";
import { CloudPlot, GUTTER, WholePlot } from "../plots/CloudPlot";
import { type Clouds, useClouds } from "../plots/clouds";
import { FeaturePicker } from "../plots/FeaturePicker";
import { useFeatures } from "../plots/features";
import { Sized } from "../plots/Sized";
import { IconButton } from "../shared/IconButton";
import { Notice } from "../shared/Notice";
import { ScopeSwitch } from "../shared/ScopeSwitch";
import { useChannels } from "../state/channels";
import { useSettings } from "../state/view";
import { Ruler } from "./Ruler";
import "../plots/plots.css";
import "./scatter.css";

const ID = "scatter";
const DEFAULTS = { features: null as string[] | null, pair: null as string[] | null, scale: null as Scale | null };
const MOST_FEATURES = 8;
const GAP = 5;
const SMALLEST = 36;

export default function ScatterPanel() {
  const [settings, change] = useSettings(ID, DEFAULTS);
  const [ruling, setRuling] = useState(false);
  const { ready, markers, has, featureOf, nameOf } = useFeatures();
  const displayed = useChannels().channels.flatMap(({ name, visible }) => (visible && featureOf(name)) || []);
  const usual = displayed.length >= 2 ? displayed : [...new Set([...displayed, ...markers])].slice(0, 4);
  const features = (settings.features?.filter(has) ?? usual).slice(0, MOST_FEATURES);
  const pair = settings.pair?.every(has) ? settings.pair : null;
  const { clouds, error } = useClouds(
    ID,
    pair ?? features,
    settings.scale,
    (pair ?? features).length > 2 ? 15_000 : 50_000,
  );
  const axes = clouds?.shown.axes.slice(0, clouds.colouredBy === "feature" ? -1 : undefined) ?? [];
  const plotted = axes.map(({ feature }) => feature);
  const [xTitle = "", yTitle = ""] = plotted.map(nameOf);
  const placed = plotted.length === 2 ? `${yTitle} against ${xTitle}` : `in all pairs of ${plotted.length} features`;
  const tooFew = ready && (pair ?? features).length < 2;
  const problem = error?.message ?? (tooFew && "A scatter plot needs two features. Choose them above.");
  return (
    <div className="plot-panel">
      {clouds && !problem && <CloudLead clouds={clouds} placed={placed} />}
      <div className="plot-tools">
        <ScopeSwitch id={ID} />
        <NativeSelect
          aria-label="Scale"
          data={SCALE_CHOICES}
          value={settings.scale ?? ""}
          onChange={(event) => change({ scale: (event.target.value as Scale) || null })}
        />
        {plotted.length === 2 && (
          <IconButton
            icon={RulerIcon}
            label="Draw classes with a ruler"
            active={ruling}
            onClick={() => setRuling(!ruling)}
          />
        )}
        {pair ? (
          <IconButton icon={Grid2x2} label="Show all pairs" onClick={() => change({ pair: null })} />
        ) : (
          <FeaturePicker
            chosen={features}
            onChange={(chosen) => change({ features: chosen })}
            reset="Follow the channels on show"
            most={MOST_FEATURES}
          />
        )}
      </div>
      {problem ? (
        <Notice>{problem}</Notice>
      ) : (
        clouds && (
          <>
            <Sized>
              {(width, height) =>
                plotted.length === 2 ? (
                  <WholePlot
                    id={ID}
                    x={0}
                    y={1}
                    {...{ clouds, width, height, xTitle, yTitle }}
                    over={(frame) =>
                      ruling && <Ruler key={plotted.join()} {...{ frame, axes }} onDone={() => setRuling(false)} />
                    }
                  />
                ) : (
                  <Matrix {...{ clouds, width, height }} features={plotted} enlarge={(two) => change({ pair: two })} />
                )
              }
            </Sized>
            <CloudKey id={ID} clouds={clouds} says="Drag around cells to select them." />
          </>
        )
      )}
    </div>
  );
}

interface MatrixProps {
  clouds: Clouds;
  features: string[];
  width: number;
  height: number;
  enlarge: (pair: string[]) => void;
}

/** Each pair once, in the lower triangle. */
function Matrix({ clouds, features, width, height, enlarge }: MatrixProps) {
  const { nameOf } = useFeatures();
  const sides = features.length - 1;
  const across = Math.max(Math.floor((width - GUTTER.left - 8) / sides), SMALLEST);
  const down = Math.max(Math.floor(Math.min((height - GUTTER.bottom) / sides, 1.4 * across)), SMALLEST);
  return features.flatMap((second, y) =>
    features.slice(0, y).map((first, x) => (
      <div
        className="scatter-pair"
        key={`${first} ${second}`}
        style={{ left: GUTTER.left + x * across, top: (y - 1) * down }}
      >
        <CloudPlot
          id={ID}
          {...{ clouds, x, y }}
          width={across - GAP}
          height={down - GAP}
          xTitle={nameOf(first)}
          yTitle={nameOf(second)}
          xMarks={y === sides}
          yMarks={x === 0}
        />
        <IconButton
          icon={Maximize2}
          size="sm"
          label={`Enlarge ${nameOf(second)} against ${nameOf(first)}`}
          onClick={() => enlarge([first, second])}
        />
      </div>
    )),
  );
}
