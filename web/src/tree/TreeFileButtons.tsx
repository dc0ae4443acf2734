import { Alert, Button, FileButton, Group, Modal, Stack, Text, Tooltip } from "@mantine/core";
import { Download, Play } from "lucide-react";
import { useRef, useState } from "react";
import { api, body } from "../api/client";
import { finished } from "../api/jobs";
import { reportError } from "../api/queries";
import { useStudy } from "../api/study";
import { download } from "../shared/download";
import { Lead } from "../shared/Lead";
import { upload } from "../shared/upload";
import { Facts } from "../shell/Facts";

interface Replayed {
  facts: Record<string, string>;
  left_out: string[];
  warnings: string[];
}

/** Taking the tree to another study, and running another study's tree here. */
export function TreeFileButtons() {
  const study = useStudy();
  const [busy, setBusy] = useState(false);
  const [replayed, setReplayed] = useState<Replayed | null>(null);
  const forgetFile = useRef<() => void>(null);

  async function save() {
    const file = await body(api.GET("/api/tree-file", { parseAs: "blob" })).catch(reportError);
    if (file) download(file, `${study?.name}-tree.json`);
  }
  async function replay(file: File | null) {
    if (!file) return;
    setBusy(true);
    setReplayed(await finished<Replayed>(upload(file).then((body) => api.POST("/api/replay", { body }))));
    setBusy(false);
    forgetFile.current?.();
  }

  const look = { variant: "subtle", color: "gray", size: "compact-xs", fw: 400 };
  return (
    <>
      <Group gap={4} px={6} py={4} grow style={{ borderTop: "1px solid var(--line)" }}>
        <Tooltip label="Save the tree with its gates, clusterings and classifiers">
          <Button {...look} leftSection={<Download />} onClick={save}>
            Export tree
          </Button>
        </Tooltip>
        <FileButton accept=".json" resetRef={forgetFile} onChange={replay}>
          {(props) => (
            <Tooltip label="Run another study’s exported tree on all images here">
              <Button {...look} {...props} leftSection={<Play />} loading={busy}>
                Replay a tree
              </Button>
            </Tooltip>
          )}
        </FileButton>
      </Group>
      {replayed && (
        <Modal opened size="lg" title="The tree was replayed" onClose={() => setReplayed(null)}>
          <Stack gap="xs">
            <Lead size="sm">
              {replayed.left_out.length ? "Not all" : "All"} of the tree was carried over to this study's cells.
            </Lead>
            <Facts facts={replayed.facts} />
            <Lines title="Not carried over" colour="orange" lines={replayed.left_out} />
            <Lines title="Worth a look" colour="yellow" lines={replayed.warnings} />
            <Button ml="auto" onClick={() => setReplayed(null)} data-autofocus>
              Done
            </Button>
          </Stack>
        </Modal>
      )}
    </>
  );
}

function Lines({ title, colour, lines }: { title: string; colour: string; lines: string[] }) {
  if (lines.length === 0) return null;
  return (
    <Alert color={colour} title={title} p="xs">
      {[...new Set(lines)].map((line) => (
        <Text key={line} size="xs" mb={4}>
          {line}
        </Text>
      ))}
    </Alert>
  );
}
