import { Button, CloseButton, Text } from "@mantine/core";
import { useIsMutating } from "@tanstack/react-query";
import { ArrowRight, FlaskConical, Microscope } from "lucide-react";
import { useState } from "react";
import { api, type Schemas } from "../api/client";
import { edit, useStatus } from "../api/queries";
import { counted } from "../shared/format";
import { BLANK, enterStudy, useDraft } from "./draft";
import { type Entry, FilePicker, useBrowsing } from "./FilePicker";
import { Card, Step } from "./parts";
import { fileName, useSurroundings } from "./requests";

async function openStudy({ path }: Entry) {
  if (await edit(api.POST("/api/start/open", { body: { path } }))) await enterStudy();
}

export function ImagesStep() {
  const around = useSurroundings();
  return around ? <Choosing around={around} /> : <div aria-busy />;
}

function Choosing({ around }: { around: Schemas["Surroundings"] }) {
  const { folder, exists, confined, may_switch: maySwitch, studies, places, example } = around;
  const hasStudy = useStatus((status) => status.has_study);
  const [{ chosen }, change] = useDraft();
  const named = !hasStudy && exists && ["image", "table"].includes(folder.kind) ? [folder.path] : [];
  const browsing = useBrowsing(undefined);
  const [ticked, setTicked] = useState(chosen.paths ?? named);
  const busy = useIsMutating() > 0;
  const toggle = (path: string) =>
    setTicked(ticked.includes(path) ? ticked.filter((each) => each !== path) : [...ticked, path]);

  function go() {
    const paths = ticked.length ? ticked : [browsing.here?.path ?? ""];
    // What was said about other images does not hold for these.
    change(String(paths) === String(chosen.paths) ? { step: "Check" } : { ...BLANK, step: "Check", chosen: { paths } });
  }

  async function simulate() {
    const simulated = await edit(api.POST("/api/start/example"));
    if (simulated) change({ ...BLANK, step: "Check", chosen: simulated.data });
  }

  const side = (
    <>
      {!hasStudy && !exists && (
        <Card
          title={`There is no study “${folder.name}” yet`}
          note={`It will be made at ${folder.path} when you start the run. If the name was mistyped, close this page: nothing has been written.`}
        />
      )}
      {maySwitch && !hasStudy && studies.length > 0 && (
        <Card title={exists ? "Studies from before" : "Did you mean"}>
          {studies.map((study) => (
            <Button key={study.path} variant="light" leftSection={<Microscope />} onClick={() => openStudy(study)}>
              Open {study.name}
            </Button>
          ))}
        </Card>
      )}
      {ticked.length > 0 && (
        <Card title="Chosen">
          {ticked.map((path) => (
            <div key={path} className="start-chosen" title={path}>
              <span>{fileName(path)}</span>
              <CloseButton size="sm" aria-label={`Remove ${fileName(path)}`} onClick={() => toggle(path)} />
            </div>
          ))}
        </Card>
      )}
      <Card
        title="What can be read"
        note="A plate's folder as the imager wrote it, a folder of several plates, or single images and slides: TIFF, OME-TIFF, OME-Zarr, PNG and the formats of most microscopes and scanners. Folders inside the chosen one are searched too."
      />
      {confined && <Card title="Open to the network" note={`This server shows only what is in ${folder.path}.`} />}
      {maySwitch && (
        <Card
          title="No images at hand?"
          note={`Try the steps on a simulated 96-well plate. It is written to ${example}.`}
        >
          <Button variant="default" leftSection={<FlaskConical />} loading={busy} aria-busy={busy} onClick={simulate}>
            Try an example
          </Button>
        </Card>
      )}
    </>
  );
  return (
    <Step
      title={maySwitch ? "Where are your images?" : "Which images shall be added?"}
      lead="Open their folder, or tick several folders or files. Images are read where they lie, and never changed."
      side={side}
      actions={
        <>
          {hasStudy && (
            <Button size="sm" variant="default" onClick={() => change({ ...BLANK, step: "Check" })}>
              Go on with the study's own images
            </Button>
          )}
          <Button size="sm" rightSection={<ArrowRight />} disabled={!ticked.length && !browsing.here} onClick={go}>
            {ticked.length ? `Use ${counted(ticked.length, "chosen item")}` : "Use this folder"}
          </Button>
        </>
      }
    >
      {places.length ? (
        <FilePicker
          browsing={browsing}
          kinds={["folder", "image", "table", ...(maySwitch ? (["study"] as const) : [])]}
          ticked={ticked}
          onPick={(entry) => (entry.kind === "study" ? openStudy(entry) : toggle(entry.path))}
        />
      ) : (
        <Text size="sm" c="dimmed">
          There is no folder to show. To choose from one, start the server on the folder that holds the images.
        </Text>
      )}
    </Step>
  );
}
