import { NativeSelect } from "@mantine/core";
import { useMemo } from "react";
import { api, type Schemas } from "../api/client";
import { useServer } from "../api/queries";
import { clamp } from "../plots/axis";
import { FeaturePicker } from "../plots/FeaturePicker";
import { useFeatures, useLayers } from "../plots/features";
import { total } from "../plots/outline";
import { Sized } from "../plots/Sized";
import { counted } from "../shared/format";
import { Lead } from "../shared/Lead";
import { Notice } from "../shared/Notice";
import { SELECTED } from "../shared/palettes";
import { ScopeSwitch } from "../shared/ScopeSwitch";
import { modeOf } from "../shared/SelectionSurface";
import { select } from "../state/selection";
import { useSettings, useView } from "../state/view";
import { filtersOf, ID } from "./filters";
import { type Line, Polylines } from "./Polylines";
import { INSET } from "./RangeSlider";
import { RidgeRow } from "./RidgeRow";
import "../plots/plots.css";
import "./ridges.css";

/** `lines` is "cells", "none" or a labelling. */
const DEFAULTS = { features: null as string[] | null, lines: "cells" };
const NAME_WIDTH = 104;
/** A selection smaller than this share is magnified, or it would not rise off the axis. */
const LEAST_SHARE = 0.05;

type Ridge = Schemas["Ridge"];

function useRidges(scope: Schemas["Scope"] | null, features: string[]) {
  const body = { scope: scope ?? {}, features };
  const enabled = scope !== null && features.length > 0;
  const { data, error } = useServer(["ridges", scope, features], () => api.POST("/api/ridges", { body }), { enabled });
  return { ridges: enabled ? data : undefined, error };
}

const cellsIn = (ridges: Ridge[] = []) => Math.max(0, ...ridges.map(({ counts }) => total(counts)));

export default function RidgePanel() {
  const [settings, change] = useSettings(ID, DEFAULTS);
  const { ready, markers, labellings, has } = useFeatures();
  const filters = filtersOf(useView((view) => view.selection));
  const chosen = settings.features?.filter(has) ?? markers;
  // A range that filters is always on show.
  const features = [...new Set([...chosen, ...[...filters.keys()].filter(has)])];
  const layers = useLayers(ID);
  const { ridges, error } = useRidges(layers.shown, features);
  const selected = useRidges(layers.selected, features).ridges;

  const labelling = labellings.includes(settings.lines) ? settings.lines : "";
  const body = { scope: layers.shown, features, labelling };
  const classes = useServer(["class lines", body], () => api.POST("/api/ridges/classes", { body }), {
    enabled: labelling !== "",
    keep: false,
  }).data;
  const cellLines = useMemo<Line[]>(() => {
    const columns = ridges?.map(({ axis }) => selected?.find((own) => own.axis.feature === axis.feature)?.lines) ?? [];
    const placesOf = (cell: number) => columns.map((column) => column?.[cell] ?? -1);
    return selected?.[0]?.lines.map((_, cell) => ({ colour: SELECTED, places: placesOf(cell) })) ?? [];
  }, [ridges, selected]);
  const lines = settings.lines === "cells" ? cellLines : classes;
  const gain = Math.max(1, Math.round((LEAST_SHARE * cellsIn(ridges)) / (cellsIn(selected) || Infinity)));

  return (
    <div className="plot-panel">
      {ridges && !error && (
        <Lead px="sm">
          {counted(cellsIn(ridges), "cell")} along {counted(ridges.length, "feature")}
          {selected && `; ${counted(cellsIn(selected), "selected cell")}`}.
        </Lead>
      )}
      <div className="plot-tools">
        <ScopeSwitch id={ID} />
        <NativeSelect
          aria-label="Lines"
          maw={124}
          value={settings.lines}
          onChange={(event) => change({ lines: event.target.value })}
          data={[
            { value: "cells", label: "Cell lines" },
            { value: "none", label: "No lines" },
            ...labellings.map((value) => ({ value, label: `By ${value.replace(/^Metadata_/, "")}` })),
          ]}
        />
        <FeaturePicker chosen={chosen} onChange={(to) => change({ features: to })} reset="Show all markers" />
      </div>
      {error || (ready && !features.length) ? (
        <Notice>
          {error?.message ?? "There is no feature to plot. Choose some above, or measure the cells first."}
        </Notice>
      ) : (
        <Sized>
          {(room, height) => {
            const width = room - NAME_WIDTH - 2 * INSET - 6;
            const rowHeight = Math.floor(clamp(height / (ridges?.length ?? 1), 38, 96));
            return (
              <>
                {ridges?.map((ridge) => (
                  <RidgeRow
                    key={ridge.axis.feature}
                    {...{ ridge, gain, width }}
                    selected={selected?.find(({ axis }) => axis.feature === ridge.axis.feature)?.counts}
                    limits={filters.get(ridge.axis.feature)}
                    height={rowHeight}
                  />
                ))}
                {ridges && lines && lines.length > 0 && (
                  <Polylines
                    {...{ lines, width, rowHeight }}
                    fading={!labelling}
                    left={NAME_WIDTH + INSET}
                    rows={ridges.length}
                  />
                )}
              </>
            );
          }}
        </Sized>
      )}
      <div className="plot-key">
        {classes?.map(({ name, colour, count }) => (
          <button
            type="button"
            key={`${name} ${colour}`}
            title={`The medians of ${counted(count, "cell")}. Click to select them.`}
            onClick={(event) => select({ kind: "class", labelling, classes: [name] }, modeOf(event), ID)}
          >
            <i style={{ background: colour }} />
            {name}
          </button>
        ))}
        {selected ? (
          <span>
            <i style={{ background: SELECTED }} />
            Selected{gain > 1 && `, magnified ${gain} times`}
          </span>
        ) : (
          <span>Drag along a ridge to filter.</span>
        )}
        <span>A ridge counts cells by value. Both axes are square roots.</span>
      </div>
    </div>
  );
}
