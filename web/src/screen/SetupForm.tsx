import { Button, MultiSelect, SegmentedControl, Select } from "@mantine/core";
import { useState } from "react";
import { api } from "../api/client";
import { finished } from "../api/jobs";
import { queryClient, useServer } from "../api/queries";
import { useFeatures } from "../plots/features";
import { bare } from "../shared/format";
import { including, type Setup, useSetup } from "./setup";

const BLANK = { readout: null, summary: null, classes: null, hits: null, ignore: null };
const PARTS = { treatment: "Treatment", dose: "Dose", assay: "Assay", gene: "Gene" } as const;
const OVER = " / ";
const LONG = { searchable: true, limit: 100, comboboxProps: { width: 340, position: "top-start" } } as const;

/** A narrow field would show only the column of `COL=VAL`, which both controls usually share. */
const valueFirst = (value: string) => ({ value, label: value.replace(/^([^=]+)=(.+)$/, "$2 ($1)") });

export function SetupForm() {
  const { setup, change, values, columns } = useSetup();
  const { markers, labellings } = useFeatures();
  const [running, setRunning] = useState(false);
  const kind = setup.classes != null ? "Classes" : setup.readout != null ? "Feature" : "Learned";
  const starts: Record<string, Setup> = {
    Feature: { readout: markers[0] ?? "" },
    Classes: { classes: bare(labellings[0] ?? "") },
  };

  async function run() {
    setRunning(true);
    await finished(api.POST("/api/screen", { body: setup }));
    await queryClient.invalidateQueries({ queryKey: ["screen"] });
    setRunning(false);
  }

  return (
    <div className="screen-form">
      <div>
        <SegmentedControl
          aria-label="Read-out"
          data={["Learned", "Feature", "Classes"]}
          value={kind}
          onChange={(to) => change({ ...BLANK, ...starts[to] })}
        />
        {kind === "Feature" && <Ratio />}
        {kind === "Classes" && <Classes />}
        {(["positive", "negative"] as const).map((role) => (
          <Select
            key={role}
            label={role === "positive" ? "Positive" : "Negative"}
            placeholder="As marked on the plate"
            clearable
            {...LONG}
            data={including(values, setup[role]).map(valueFirst)}
            value={setup[role] ?? null}
            onChange={(value) => change({ [role]: value })}
          />
        ))}
        {(Object.keys(PARTS) as (keyof typeof PARTS)[]).map((part) => (
          <Select
            key={part}
            label={PARTS[part]}
            placeholder="None"
            clearable
            data={including(part === "treatment" && setup.gene ? [...columns, "Well"] : columns, setup[part])}
            value={setup[part] ?? null}
            onChange={(value) => change({ [part]: value })}
          />
        ))}
      </div>
      <Button loading={running} aria-busy={running} disabled={kind === "Classes" && !setup.hits} onClick={run}>
        Run the screen
      </Button>
    </div>
  );
}

function Ratio() {
  const { setup, change } = useSetup();
  const { choices } = useFeatures();
  const [above = "", below] = (setup.readout ?? "").split(OVER);
  const unlisted = [...new Set([above, below])].filter((name) => name && !choices.some(({ value }) => value === name));
  const shared = { ...LONG, data: [...choices, ...(unlisted as string[])] };
  const choose = (...names: (string | null | undefined)[]) => change({ readout: names.filter(Boolean).join(OVER) });
  return (
    <>
      <Select label="Feature" {...shared} value={above} onChange={(name) => choose(name, below)} />
      <Select
        label="Divided by"
        placeholder="Nothing"
        clearable
        {...shared}
        value={below ?? null}
        onChange={(name) => choose(above, name)}
      />
    </>
  );
}

function Classes() {
  const { setup, change } = useSetup();
  const { labellings } = useFeatures();
  const labelling = setup.classes ?? "";
  const listed = useServer(
    ["screen classes", labelling],
    () => api.GET("/api/screen-classes", { params: { query: { labelling } } }),
    {
      enabled: labelling !== "",
      quiet: true,
    },
  );
  return (
    <>
      <Select
        label="Labelling"
        data={including(labellings.map(bare), labelling)}
        value={labelling}
        onChange={(classes) => change({ ...BLANK, classes })}
      />
      {(["hits", "ignore"] as const).map((part) => {
        const known = listed.data ?? [];
        const typed = setup[part];
        return (
          <MultiSelect
            key={part}
            label={part === "hits" ? "Hits" : "Ignore"}
            data={known}
            value={!typed ? [] : known.includes(typed) ? [typed] : typed.split(",")}
            onChange={(names) => change({ [part]: names.join() || null })}
          />
        );
      })}
    </>
  );
}
