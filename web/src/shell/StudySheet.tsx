import { Button, Group, Loader, Modal, Stack, Text, UnstyledButton } from "@mantine/core";
import { ChevronDown, FileText, ImagePlus, ScanSearch } from "lucide-react";
import { api } from "../api/client";
import { useServer, useStatus } from "../api/queries";
import { useStudy } from "../api/study";
import { counted } from "../shared/format";
import { startAt } from "../start/draft";
import { useSettings } from "../state/view";
import { Command, Facts, Problems } from "./Facts";

/** The `command` is that of a run which has just ended in this page. */
const CLOSED = { open: false, command: "" };

/** The study's name. It opens what the study holds, its report, and the ways to add to it. */
export function StudySheet() {
  const study = useStudy();
  const [{ open, command }, change] = useSettings("study", CLOSED);
  const summary = useServer(["summary"], () => api.GET("/api/study/summary"), { enabled: open }).data;
  const leaveFor = (step: "Images" | "Cells") => () => {
    change(CLOSED);
    startAt(step);
  };
  return (
    <>
      <UnstyledButton
        className="study-name"
        title={`${study?.name}: summary, report, add images`}
        onClick={() => change({ open: true })}
      >
        <span>{study?.name}</span>
        <ChevronDown />
      </UnstyledButton>
      <Modal
        opened={open}
        onClose={() => change(CLOSED)}
        title={<b>{command ? "Your study is ready" : study?.name}</b>}
        size={720}
        centered
      >
        <Stack gap="sm">
          {summary ? <Facts facts={{ ...summary.facts, Folder: summary.folder }} /> : <Loader size="sm" />}
          {summary && <Problems title="Needs a look" problems={summary.problems} unlisted={summary.unlisted} warning />}
          {command && (
            <>
              <Text size="xs" c="dimmed">
                The same from a terminal. To come back another day, give <code>phenolens view</code> the folder above.
              </Text>
              <Command line={command} />
            </>
          )}
          <Group gap="xs" mt="xs">
            {summary?.has_report && (
              <Button
                variant="default"
                leftSection={<FileText />}
                component="a"
                href="api/study/report"
                target="_blank"
              >
                Report of the run
              </Button>
            )}
            <Button variant="default" leftSection={<ImagePlus />} onClick={leaveFor("Images")}>
              Add images or a plate map
            </Button>
            {study?.has_pixels && !command && (
              <Button variant="default" leftSection={<ScanSearch />} onClick={leaveFor("Cells")}>
                {study.unmeasured === study.images ? "Find the cells" : "Find the cells again"}
              </Button>
            )}
            <Button ml="auto" data-autofocus onClick={() => change(CLOSED)}>
              {command ? "Explore" : "Close"}
            </Button>
          </Group>
        </Stack>
      </Modal>
    </>
  );
}

/** A study that is empty, a plate that was never run, or a run that was stopped. A slide may need no cells. */
export function OfferToGoOn() {
  const study = useStudy();
  const working = useStatus((status) => status.jobs.some(({ state }) => state === "running"));
  if (!study || working) return null;
  const { images, unfinished, unmeasured, has_wells: plated } = study;
  if (images && !unfinished && !(plated && unmeasured === images)) return null;
  const [text, action, step] = !images
    ? (["This study has no images yet.", "Add images", "Images"] as const)
    : unfinished
      ? (["The last run has not finished. What it has done so far is kept.", "Go on", "Run"] as const)
      : ([`This study has ${counted(images, "image")} and no cells yet.`, "Find the cells", "Cells"] as const);
  return (
    <div className="offer" role="status">
      {text}
      <Button size="compact-xs" onClick={() => startAt(step)}>
        {action}
      </Button>
    </div>
  );
}
