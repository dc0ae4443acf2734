import { Button, Stepper, Text } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import { useEffect } from "react";
import { api } from "../api/client";
import { usePolling, useStatus } from "../api/queries";
import logo from "../shell/logo.svg";
import { CellsStep } from "./CellsStep";
import { CheckStep } from "./CheckStep";
import { STEPS, startAt, useDraft } from "./draft";
import { ImagesStep } from "./ImagesStep";
import { Running, RunStep, useRunJob } from "./RunStep";
import { useAnswer } from "./requests";
import "./start.css";

/** From a folder of images to cells, in four steps. It fills the page. */
export default function Start() {
  const silence = usePolling();
  const hasStudy = useStatus((status) => status.has_study);
  const [draft, change] = useDraft();
  const job = useRunJob();
  const working = job?.state === "running" || job?.state === "done";
  const hasImages = hasStudy || Boolean(draft.chosen.paths?.length);
  const wanted = (hasImages && draft.step) || "Images";
  const read = useAnswer(
    ["reading", draft.chosen],
    (signal) => api.POST("/api/start/readings", { body: draft.chosen, signal }),
    wanted !== "Images",
  );
  const reading = read.isFetching ? undefined : read.data;
  const step = working ? "Run" : wanted !== "Images" && !reading ? "Check" : wanted;
  useDocumentTitle("Add images – Phenolens");
  useEffect(() => {
    // The run may have been started in another tab, or the browser's Back button may have been pressed.
    if (working && draft.job !== job.id) change({ step: "Run", job: job.id });
  }, [working, job?.id, draft.job, change]);

  return (
    <div className="start">
      <header className="start-bar">
        <div>
          <img src={logo} alt="" width={22} height={22} />
          Phenolens
        </div>
        <Stepper
          size="xs"
          iconSize={26}
          active={STEPS.indexOf(step)}
          allowNextStepsSelect={false}
          onStepClick={working ? undefined : (index) => change({ step: STEPS[index], job: null })}
        >
          {STEPS.map((name) => (
            <Stepper.Step key={name} label={name} />
          ))}
        </Stepper>
        <div>
          {silence && (
            <Text size="xs" c="red.4" role="alert">
              {silence.message}
            </Text>
          )}
          {hasStudy && (
            <Button variant="subtle" color="gray" onClick={() => startAt(null)}>
              Back to the workbench
            </Button>
          )}
        </div>
      </header>
      {step === "Images" && <ImagesStep />}
      {step === "Check" && <CheckStep read={read} />}
      {step === "Cells" && reading && <CellsStep reading={reading} />}
      {step === "Run" &&
        (working ? <Running job={job} reading={reading} /> : reading && <RunStep reading={reading} ended={job} />)}
    </div>
  );
}
