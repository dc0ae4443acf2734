import { Alert, Button } from "@mantine/core";
import { Play } from "lucide-react";
import { useEffect, useState } from "react";
import { api, type Schemas } from "../api/client";
import { edit, useStatus } from "../api/queries";
import { counted } from "../shared/format";
import { Command, Facts } from "../shell/Facts";
import { enterStudy, useDraft } from "./draft";
import { Card, JobProgress, Refusal, Step, Typed } from "./parts";
import { about, type Reading, useAnswer, useSurroundings } from "./requests";

type Job = Schemas["JobStatus"];

const TITLES = ["Finding cells", "Adding images"];

/** The run that is under way, or else the one that this page started. */
export function useRunJob(): Job | undefined {
  const [{ job }] = useDraft();
  const runs = useStatus((status) => status.jobs)?.filter(({ title }) => TITLES.includes(title));
  return runs?.find(({ state }) => state === "running") ?? runs?.find(({ id }) => id === job);
}

export function RunStep({ reading, ended }: { reading: Reading; ended?: Job }) {
  const [draft, change] = useDraft();
  const isNew = useSurroundings()?.may_switch && Boolean(draft.chosen.paths?.length);
  const order = {
    study: draft.study ?? reading.study,
    choices: draft.onlyAdd ? null : (draft.choices ?? reading.remembered),
  };
  const before: Record<string, unknown> = reading.remembered;
  const changed = Object.entries(order.choices ?? {}).some(
    ([name, value]) => (value ?? null) !== (before[name] ?? null),
  );
  const request = { params: about(reading), body: order };
  const command = useAnswer(["command", request], () => api.POST("/api/start/readings/{reading}/command", request));

  async function run() {
    const started = await edit(api.POST("/api/start/readings/{reading}/run", request));
    if (started) change({ job: started.data.id, study: order.study });
  }

  const images = reading.images.length ? counted(reading.images.length, "image") : "the table";
  return (
    <Step
      title={
        draft.onlyAdd || !reading.images.length ? `Ready to add ${images}` : `Ready to find the cells in ${images}`
      }
      lead="You can stop at any time, and go on later. Finished work is never repeated."
      onBack={() => change({ step: reading.images.length ? "Cells" : "Check", job: null })}
      actions={
        <Button size="sm" leftSection={<Play />} disabled={command.isError} onClick={run}>
          {ended?.state === "cancelled" ? "Go on" : "Start"}
        </Button>
      }
    >
      {ended?.state === "failed" && <Refusal title="The run could not finish" reason={ended.reason ?? ""} />}
      {ended?.state === "cancelled" && (
        <Alert flex="none" title="The run was stopped">
          It will go on from where it was.
        </Alert>
      )}
      {changed && reading.others > 0 && (
        <Alert
          flex="none"
          color="yellow"
          title={`This also changes the study's ${counted(reading.others, "other image")}`}
        >
          A study has one set of settings, and you have changed them. Labels pass to the new cells; earlier screens and
          profiles need running again.
        </Alert>
      )}
      <Card
        title="The study"
        note="Outlines, measurements and your edits are kept in this folder, apart from the images."
      >
        <Typed
          aria-label="The study's folder"
          size="sm"
          readOnly={!isNew}
          error={command.error?.message}
          value={order.study}
          onCommit={(study) => change({ study })}
        />
        <Facts facts={reading.facts} />
      </Card>
      {command.data && (
        <Card title="The same from a terminal" note="For your notes, or to run the next plate in the same way.">
          <Command line={command.data} />
        </Card>
      )}
    </Step>
  );
}

export function Running({ job, reading }: { job: Job; reading?: Reading }) {
  const [stopping, setStopping] = useState(false);
  useEffect(() => {
    if (job.state === "done") enterStudy(job.result as string);
  }, [job.state, job.result]);

  function stop() {
    setStopping(true);
    edit(api.DELETE("/api/jobs/{job}", { params: { path: { job: job.id } } }));
  }

  return (
    <Step
      title={job.title}
      lead="The workbench opens when this is done. You may close the page, but leave the terminal's window open."
      actions={
        <Button size="sm" variant="default" disabled={stopping} onClick={stop}>
          {stopping ? "Stopping…" : "Stop"}
        </Button>
      }
    >
      <div className="start-card start-running">
        <JobProgress job={job} />
      </div>
      {reading && (
        <Card title="The images">
          <Facts facts={reading.facts} />
        </Card>
      )}
    </Step>
  );
}
