import "./labellings.css";
import { Autocomplete, Button, Group, Select, Text } from "@mantine/core";
import { PaintBucket, RefreshCw, Trash2, UserRound } from "lucide-react";
import { useState } from "react";
import { api, type Schemas } from "../api/client";
import { edit, useServer } from "../api/queries";
import { useColumns, useCounts } from "../api/study";
import { bare, counted, formatCount, formatShare } from "../shared/format";
import { IconButton } from "../shared/IconButton";
import { Lead } from "../shared/Lead";
import { Notice } from "../shared/Notice";
import { START, setView, useSettings, useView } from "../state/view";
import { announce, choose, colourBy, useChosen } from "./actions";
import { ClassActions } from "./ClassActions";
import { ClassButton } from "./ClassButton";
import { letGo } from "./LabellingWatch";
import { NewLabelling } from "./NewLabelling";

const DEFAULTS = { labelling: "" };
const TREE = "Metadata_Subset";
const MOST_ROWS = 500;

export default function LabellingsPanel() {
  const [settings, change] = useSettings("labellings", DEFAULTS);
  const names = useColumns()?.labellings.filter((name) => name !== TREE);
  const labelling = names?.find((name) => name === settings.labelling) ?? names?.[0];
  const node = useView((view) => view.node);
  const colours = useView(({ colouring }) => colouring.by === "class" && colouring.column === labelling);
  const body = { labelling: labelling ?? "", scope: { node } };
  const list = useServer(["classes", body], () => api.POST("/api/labellings/classes", { body }), {
    enabled: labelling !== undefined,
  }).data;

  if (!names) return null;
  if (!labelling) {
    return (
      <Notice action={<NewLabelling wide />}>
        A labelling gives each cell a class. Make one by clustering, from gates and rules, from nodes or from a table.
      </Notice>
    );
  }
  async function regate(name: string) {
    const made = await edit(api.POST("/api/labellings/from-rules", { body: { name } }));
    if (made) announce(made.data);
  }
  return (
    <div className="class-panel">
      <Group gap={2} px={12} pb={6} wrap="nowrap">
        <Select
          aria-label="Labelling"
          flex={1}
          mr={4}
          data={names.map((value) => ({ value, label: bare(value) }))}
          value={labelling}
          onChange={(value) => value && change({ labelling: value })}
        />
        <IconButton
          icon={PaintBucket}
          label="Colour the cells by it"
          active={colours}
          onClick={() => (colours ? setView({ colouring: START.colouring }) : colourBy(labelling))}
        />
        {list?.method === "gate" && (
          <IconButton icon={RefreshCw} label="Apply its rules to today’s gates" onClick={() => regate(labelling)} />
        )}
        <IconButton icon={Trash2} label="Delete the labelling" onClick={() => remove(labelling)} />
        <NewLabelling />
      </Group>
      {list && <ClassRows list={list} />}
      {list && <Relabel list={list} />}
      <ClassActions labelling={labelling} />
    </div>
  );
}

function remove(labelling: string): void {
  letGo((name) => name === labelling);
  edit(api.POST("/api/labellings/delete", { body: { labelling } }));
}

function ClassRows({ list }: { list: Schemas["ClassList"] }) {
  const chosen = useChosen(list.labelling);
  const classed = list.cells - list.unclassed;
  return (
    <div className="class-scroll">
      <Lead px={6} pb={4}>
        {counted(classed, "cell")} of the active subset, by class. A count includes its subclasses.
      </Lead>
      {list.classes.slice(0, MOST_ROWS).map(({ name, own_name, depth, colour, count, by_person }) => (
        <ClassButton
          key={name}
          {...{ name, colour, depth }}
          text={own_name}
          chosen={chosen.includes(name)}
          onClick={(event) => choose(list.labelling, name, event)}
          badge={
            by_person > 0 && (
              <span className="class-people" title={`${counted(by_person, "cell")} labelled by people`}>
                <UserRound />
                {formatCount(by_person)}
              </span>
            )
          }
        >
          <span className="class-bar">
            <span style={{ width: count && `max(2px, ${(100 * count) / classed}%)` }} />
          </span>
          <span data-testid="count">{formatCount(count)}</span>
          <span className="class-share">{formatShare(count, classed)}</span>
        </ClassButton>
      ))}
      <Text size="xs" c="dimmed" px={6} pt={4}>
        {list.classes.length > MOST_ROWS && `The first ${MOST_ROWS} of ${formatCount(list.classes.length)} classes. `}
        {list.unclassed > 0 && `No class: ${counted(list.unclassed, "cell")}.`}
      </Text>
    </div>
  );
}

/** A person's class for the selected cells. */
function Relabel({ list: { labelling, classes } }: { list: Schemas["ClassList"] }) {
  const [name, setName] = useState("");
  const recipe = useView((view) => view.selection);
  const selected = useCounts()?.selected;
  const wholeClasses = useChosen(labelling).length > 0;
  if (!recipe || !selected || wholeClasses) return null;
  return (
    <form
      className="class-actions class-relabel"
      onSubmit={(event) => {
        event.preventDefault();
        edit(api.POST("/api/labels", { body: { recipe, labelling, name } }));
      }}
    >
      <Autocomplete
        aria-label="Class for the selection"
        placeholder="A class, old or new"
        size="xs"
        flex={1}
        limit={50}
        data={classes.map((each) => each.name)}
        value={name}
        onChange={setName}
      />
      <Button type="submit" disabled={!name.trim()}>
        Label {counted(selected, "cell")}
      </Button>
    </form>
  );
}
