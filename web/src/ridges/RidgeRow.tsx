import { Tooltip } from "@mantine/core";
import { Contrast, X } from "lucide-react";
import { useMemo } from "react";
import { api, body, type Schemas } from "../api/client";
import { reportError } from "../api/queries";
import { useImage } from "../api/study";
import { valueAt } from "../plots/axis";
import { useFeatures } from "../plots/features";
import { outline, peakOf } from "../plots/outline";
import { Ticks } from "../plots/Ticks";
import { IconButton } from "../shared/IconButton";
import { SELECTED } from "../shared/palettes";
import { useChannels } from "../state/channels";
import { type Limits, setFilter } from "./filters";
import { INSET, RangeSlider } from "./RangeSlider";

/** The room under a curve for its marks. */
export const FOOT = 15;

interface Props {
  ridge: Schemas["Ridge"];
  selected: number[] | undefined;
  /** How many times the selection's counts are magnified. */
  gain: number;
  limits: Limits | undefined;
  width: number;
  height: number;
}

export function RidgeRow({ ridge: { axis, counts }, selected, gain, limits, width, height }: Props) {
  const { nameOf, channelOf } = useFeatures();
  const image = useImage().data;
  const { channels, setChannel } = useChannels();
  const name = nameOf(axis.feature);
  const channel = image?.channels.find((one) => one === channelOf(axis.feature));
  const colour = channels.find((one) => one.name === channel && one.visible)?.colour;
  const curve = height - FOOT;
  const peak = useMemo(() => peakOf(counts), [counts]);
  const shape = useMemo(() => outline(counts, peak, width, curve), [counts, peak, width, curve]);

  async function display(target: string, [low, high]: Limits) {
    const query = { image: image?.name ?? "", feature: axis.feature };
    const unit = await body(api.GET("/api/ridges/unit", { params: { query } }));
    setChannel(target, { visible: true, range: [unit * (low ?? valueAt(axis, 0)), unit * (high ?? valueAt(axis, 1))] });
  }

  return (
    <div className="ridge" style={{ height }} data-testid={`ridge ${name}`}>
      <div className="ridge-name">
        <Tooltip label={channel ? `${colour ? "Hide" : "Show"} ${name} in the image` : name}>
          <button
            type="button"
            aria-label={name}
            aria-pressed={channel ? Boolean(colour) : undefined}
            onClick={() => channel && setChannel(channel, { visible: !colour })}
          >
            {channel && <i style={colour ? { background: colour, borderColor: colour } : {}} />}
            {/* A long name may break after an underscore. */}
            <span>{name.replaceAll("_", "_\u200b")}</span>
          </button>
        </Tooltip>
        {limits && (
          <div>
            <IconButton
              icon={X}
              size="xs"
              label={`Clear the range of ${name}`}
              onClick={() => setFilter(axis.feature, null)}
            />
            {channel && (
              <IconButton
                icon={Contrast}
                size="xs"
                label={`Display ${name} over this range`}
                onClick={() => display(channel, limits).catch(reportError)}
              />
            )}
          </div>
        )}
      </div>
      <RangeSlider {...{ axis, name, limits, width }} height={curve}>
        <svg aria-hidden width="100%" height={height}>
          <g transform={`translate(${INSET})`}>
            <path className="ridge-curve" d={shape} />
            {selected && <path d={outline(selected, peak / gain, width, curve)} fill={SELECTED} fillOpacity={0.8} />}
            <path className="ridge-base" d={`M0 ${curve + 0.5}h${width}`} />
            <Ticks axis={axis} length={width} y={curve} />
          </g>
        </svg>
      </RangeSlider>
    </div>
  );
}
