import { Button, Group, Select, Text } from "@mantine/core";
import { ChevronsRight, Eye, ScanSearch } from "lucide-react";
import { api, type Schemas } from "../api/client";
import { ApplyButton } from "../model/ApplyButton";
import { counted } from "../shared/format";
import { IconButton } from "../shared/IconButton";
import { getView, START, setView, useView } from "../state/view";
import { type QueueKind, useLabelSettings } from "./settings";

const QUEUES: { value: QueueKind; label: string }[] = [
  { value: "uncertain", label: "Uncertain cells" },
  { value: "similar", label: "Like the marked cell" },
  { value: "unlike", label: "Unlike any labelled" },
  { value: "mistakes", label: "Likely mistakes in" },
  { value: "random", label: "Random cells" },
  { value: "selected", label: "Selected cells" },
];

export const showPredictions = (labelling: string) =>
  setView({ colouring: { by: "prediction", labelling }, cellsShown: true });

interface Props {
  classes: string[];
  forecast?: Schemas["Forecast"] | null;
  onTurn: () => void;
  /** A queue was chosen, so the keys should go to the gallery again. */
  onDone: () => void;
}

export function Toolbar({ classes, forecast, onTurn, onDone }: Props) {
  const [{ labelling, kind, ofClass }, change] = useLabelSettings();
  const onImage = useView(({ colouring }) => colouring.by === "prediction" && colouring.labelling === labelling);

  function choose(to: QueueKind, of = ofClass) {
    const known = of !== null && classes.includes(of) ? of : (classes[0] ?? null);
    change({ kind: to, like: getView().focus, ofClass: to === "mistakes" ? known : null });
    onDone();
  }
  return (
    <Group gap={6} wrap="nowrap">
      <Select
        aria-label="Queue"
        flex="0 1 170px"
        data={QUEUES}
        value={kind}
        onChange={(to) => choose(to as QueueKind)}
      />
      {kind === "mistakes" && (
        <Select
          aria-label="Class"
          flex="0 1 140px"
          data={classes}
          value={ofClass}
          onChange={(to) => choose(kind, to)}
        />
      )}
      <IconButton icon={ScanSearch} label="Cells like the marked one" onClick={() => choose("similar")} />
      <Button variant="default" flex="none" px={8} rightSection={<ChevronsRight />} onClick={onTurn}>
        Next
      </Button>
      <Text size="xs" c="dimmed" ta="right" truncate flex={1} data-testid="live-model">
        {forecast && `Learned from ${counted(forecast.learned_from, "cell")}`}
      </Text>
      <IconButton
        icon={Eye}
        label="Colour the image by the predictions"
        active={onImage}
        disabled={!forecast}
        onClick={() => (onImage ? setView({ colouring: START.colouring }) : showPredictions(labelling))}
      />
      <ApplyButton
        label="Keep"
        labels={labelling}
        disabled={!forecast}
        start={(body) => api.POST("/api/live/keep", { body: { ...body, labelling } })}
      />
    </Group>
  );
}
