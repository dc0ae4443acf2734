import { Button, Checkbox, CloseButton, Group, Select, Text } from "@mantine/core";
import { LayoutGrid } from "lucide-react";
import { useState } from "react";
import { api, type Schemas } from "../api/client";
import { edit, useRevision, useServer } from "../api/queries";
import { useFeatures } from "../plots/features";
import { useScreened, useSetup } from "../screen/setup";
import { counted, formatRange, formatValue } from "../shared/format";
import { IconButton } from "../shared/IconButton";
import { Lead } from "../shared/Lead";
import { Notice } from "../shared/Notice";
import { ramp } from "../shared/palettes";
import { useSettings } from "../state/view";
import { PlateGrid } from "./PlateGrid";
import { WellCard } from "./WellCard";
import { plateKey, plateTitle, useWells } from "./wells";
import "./plates.css";

const DEFAULTS = { shown: null as string | null, all: false };
const RESULTS = [
  { value: "score", label: "Score" },
  { value: "percent", label: "Percent of control" },
  { value: "robust_z", label: "Robust z" },
  { value: "b_score", label: "B-score" },
  { value: "viability", label: "Viability" },
];
const MARKS = { Positive: "positive", Negative: "negative", Sample: "sample", Omit: "omitted", Reset: null } as const;
const GRADIENT = `linear-gradient(to right, ${[0, 0.25, 0.5, 0.75, 1].map(ramp).join()})`;

export default function PlatePanel() {
  const [settings, change] = useSettings("plates", DEFAULTS);
  const { ready, plates, here, openWell, openPlate } = useWells();
  const { setup, ready: setUp } = useSetup();
  const screened = useScreened().data;
  const { choices } = useFeatures();
  const [picked, setPicked] = useState<string[]>([]);
  const shown = settings.shown ?? (screened ? "score" : "cells");
  const query = {
    plate: here?.plate ?? "",
    time: here?.time,
    shown,
    positive: setup.positive,
    negative: setup.negative,
  };
  const {
    data: view,
    error,
    isPlaceholderData,
  } = useServer(["plate", query, screened?.stamp], () => api.GET("/api/plates/view", { params: { query } }), {
    enabled: here !== undefined && setUp,
    quiet: true,
  });
  if (!here) return ready ? <Notice>None of this study's images lies in a well of a plate.</Notice> : null;

  const results = screened ? RESULTS : [];
  const features = choices.filter(({ value }) => value !== "cells" && !results.some((each) => each.value === value));
  const colourings = [...results, { value: "cells", label: "Cell count" }, ...features];
  const title = colourings.find(({ value }) => value === shown)?.label ?? shown;
  return (
    <div className="plate-panel" data-stale={isPlaceholderData}>
      {view && <Lead>{describe(view.wells, title, Boolean(screened))}</Lead>}
      <Group gap={6} wrap="nowrap">
        <Select
          aria-label="Plate shown"
          flex={1}
          searchable
          limit={200}
          data={plates.map((plate) => ({ value: plateKey(plate), label: plateTitle(plate) }))}
          value={plateKey(here)}
          onChange={(key) => plates.filter((plate) => plateKey(plate) === key).forEach(openPlate)}
        />
        <Select
          aria-label="Colour wells by"
          flex={1}
          searchable
          limit={100}
          comboboxProps={{ width: 340, position: "bottom-end" }}
          data={colourings}
          value={shown}
          onChange={(shown) => change({ shown })}
        />
        {plates.length > 1 && (
          <IconButton
            icon={LayoutGrid}
            label="All plates"
            active={settings.all}
            onClick={() => change({ all: !settings.all })}
          />
        )}
      </Group>
      {settings.all && <AllPlates shown={shown} />}
      {error && (
        <Text size="xs" c="red.4">
          {error.message}
        </Text>
      )}
      {view && (
        <>
          <PlateGrid
            {...{ view, picked }}
            open={here.well}
            onPick={setPicked}
            onOpen={({ well }) => {
              setPicked([]);
              openWell({ ...here, well });
            }}
          />
          {picked.length > 0 ? (
            <Marks wells={picked} plate={here.plate} several={plates.length > 1} onDone={() => setPicked([])} />
          ) : (
            <div className="plate-key">
              {formatValue(view.low)}
              <i style={{ background: GRADIENT }} />
              {formatValue(view.high)}
              <span title="Drag over wells, or click a row's or column's name, to mark controls">
                +/− control · ● hit · <b>◥</b> flag · drag to mark
              </span>
            </div>
          )}
          <WellCard well={view.wells.find(({ well }) => well === here.well)} />
        </>
      )}
    </div>
  );
}

function describe(wells: Schemas["WellView"][], title: string, screened: boolean): string {
  const hits = wells.filter(({ hit }) => hit).length;
  const found = screened ? `; ${hits || "none"} ${hits > 1 ? "are hits" : "is a hit"}` : "";
  const range = formatRange(wells.map(({ value }) => value));
  return `${counted(wells.length, "well")}${found}. ${title}: ${range || "no values"}.`;
}

/** Pictures load as they scroll into view, so hundreds of plates cost no more than a few. */
function AllPlates({ shown }: { shown: string }) {
  const { plates, here, openPlate } = useWells();
  const screened = useScreened().data;
  const revision = `${useRevision()}.${screened?.stamp}`;
  return (
    <div className="plate-list">
      {plates.map((place) => {
        const { plate, time } = place;
        const query = new URLSearchParams({ plate, shown, revision, ...(time && { time }) });
        const zPrimes = screened?.plates
          .filter((part) => part.plate === plate && part.time === time)
          .map(({ z_prime }) => z_prime?.toFixed(2) ?? "–");
        return (
          <button
            key={plateKey(place)}
            type="button"
            title={plateTitle(place)}
            aria-current={here && plateKey(place) === plateKey(here)}
            onClick={() => openPlate(place)}
          >
            <img src={`api/plates/thumbnail?${query}`} alt="" loading="lazy" />
            <span>{plateTitle(place)}</span>
            {zPrimes && <span>Z' {zPrimes.join(", ")}</span>}
          </button>
        );
      })}
    </div>
  );
}

function Marks({
  wells,
  plate,
  several,
  onDone,
}: {
  wells: string[];
  plate: string;
  several: boolean;
  onDone: () => void;
}) {
  const [everywhere, setEverywhere] = useState(false);
  async function mark(role: Schemas["Marking"]["role"]) {
    if (await edit(api.POST("/api/plates/marks", { body: { plate: everywhere ? null : plate, wells, role } })))
      onDone();
  }
  return (
    <Group gap={4}>
      <Group w="100%" gap="sm">
        <Text size="xs">Mark {counted(wells.length, "well")}</Text>
        {several && (
          <Checkbox label="on every plate" checked={everywhere} onChange={() => setEverywhere(!everywhere)} />
        )}
        <CloseButton size="sm" ml="auto" aria-label="Do not mark" onClick={onDone} />
      </Group>
      {Object.entries(MARKS).map(([label, role]) => (
        <Button key={label} variant="default" px={8} onClick={() => mark(role)}>
          {label}
        </Button>
      ))}
    </Group>
  );
}
