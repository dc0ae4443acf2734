import "./card.css";
import { Group, SegmentedControl, Text } from "@mantine/core";
import { Shuffle } from "lucide-react";
import type { ReactNode } from "react";
import { api, type Recipe, type Schemas } from "../api/client";
import { edit, useServer } from "../api/queries";
import { useCountedNodes, useImages } from "../api/study";
import { Why } from "../labellings/Why";
import { bare, counted, formatCount, formatShare } from "../shared/format";
import { IconButton } from "../shared/IconButton";
import { Notice } from "../shared/Notice";
import { SELECTED, SUBSET } from "../shared/palettes";
import { useReach } from "../state/reach";
import { cellRecipe } from "../state/selection";
import { ROOT, useSettings, useView } from "../state/view";
import { type TreeNode, updateNode } from "../tree/actions";
import { BoxPlots } from "./BoxPlots";
import { Composition } from "./Composition";
import { Crops } from "./Crops";
import { CellNotes, NoteEditor } from "./Notes";

type Subject = "cell" | "selection" | "subset";

const DEFAULTS = { subject: "selection" as Subject, seed: 0 };

export default function CardPanel() {
  const [settings, change] = useSettings("profile", DEFAULTS);
  const focus = useView((view) => view.focus);
  const selection = useView((view) => view.selection);
  const activeId = useView((view) => view.node);
  const nodes = useCountedNodes().data?.nodes;
  const reach = useReach();
  const active = nodes?.find(({ id }) => id === activeId);

  // If what was asked for is not there, the card is of the next larger thing.
  const chosen: Record<Subject, Recipe | null> = {
    cell: focus && reach(cellRecipe(focus)),
    selection: selection && reach(selection),
    subset: { kind: "node", node: activeId },
  };
  const subjects = Object.keys(chosen) as Subject[];
  const subject = subjects.slice(subjects.indexOf(settings.subject)).find((each) => chosen[each]) ?? "subset";
  const parent = subject === "subset" ? (active?.parent ?? ROOT) : activeId;
  const request = { recipe: chosen[subject] as Recipe, parent, seed: settings.seed };
  const shown = useServer(
    ["card", request],
    // The reply carries what it is about, because it stays on show while the next is on its way.
    async () => {
      const { data: card } = await api.POST("/api/card", { body: request });
      return { data: card && { card, parent, node: subject === "subset" ? activeId : null } };
    },
    { enabled: active !== undefined },
  ).data;
  const named = (id?: number | null) => nodes?.find((node) => node.id === id);

  return (
    <div className="card">
      <SegmentedControl
        aria-label="Profile of"
        fullWidth
        value={subject}
        onChange={(to) => change({ subject: to as Subject })}
        data={[
          { value: "cell", label: "Cell", disabled: !focus },
          { value: "selection", label: "Selection", disabled: !selection },
          { value: "subset", label: "Subset" },
        ]}
      />
      {shown?.card.count === 0 && <Notice>There are no cells here.</Notice>}
      {shown && shown.card.count > 0 && (
        <Card
          card={shown.card}
          node={named(shown.node)}
          parent={shown.node === ROOT ? undefined : named(shown.parent)}
          onShuffle={() => change({ seed: settings.seed + 1 })}
        />
      )}
    </div>
  );
}

interface CardProps {
  card: Schemas["ProfileCard"];
  /** Set if the card is of a node. */
  node?: TreeNode;
  parent?: TreeNode;
  onShuffle: () => void;
}

function Card({ card, node, parent, onShuffle }: CardProps) {
  const images = useImages();
  const cell = !node && card.count === 1 ? card.examples[0] : undefined;
  const colour = node ? (parent ? node.colour : SUBSET) : SELECTED;
  const pictured = card.examples.filter((each) => images?.has_pixels[images.places.get(each.image) ?? -1]);
  const title = cell ? `Cell ${cell.label}` : (node?.name ?? "Selection");
  const share = parent && !node?.exclusion && card.count <= card.parent_count;
  return (
    <>
      <Group gap={8} wrap="nowrap" align="baseline">
        <Text component="h3" size="md" fw={600} c={colour} truncate>
          {title}
        </Text>
        <Text size="xs" c="dimmed" truncate data-testid="summary">
          {cell ? `in ${cell.image}` : counted(card.count, "cell")}
          {!cell && share && `, ${formatShare(card.count, card.parent_count)} of ${parent.name}`}
        </Text>
        {card.count > card.examples.length && pictured.length > 0 && (
          <IconButton icon={Shuffle} label="Show other cells" size="sm" ml="auto" onClick={onShuffle} />
        )}
      </Group>
      {pictured.length > 0 && <Crops cells={pictured} />}
      {node && <NoteEditor key={node.id} note={node.note} onSave={(note) => updateNode(node.id, { note })} />}
      {cell && (
        <NoteEditor
          key={`${cell.image} ${cell.label}`}
          note={card.notes[0]?.note ?? ""}
          onSave={(note) => edit(api.POST("/api/notes", { body: { image: cell.image, label: cell.label, note } }))}
        />
      )}
      {card.markers.length > 0 && (
        <Section title="Markers" aside={parent && `grey: ${parent.name}`}>
          <BoxPlots markers={card.markers} colour={colour} single={card.count === 1} against={!!parent} />
          <Text size="10px" c="dark.3" mt={6} lh={1.4}>
            Quartiles, with whiskers from 5% to 95%, each row on its own square-root scale.
            {card.count > 1 && " The number is the median."}
            {card.sampled && ` Larger groups are drawn from ${formatCount(card.sampled)} cells taken at random.`}
          </Text>
        </Section>
      )}
      {card.compositions.map((composition) => (
        <Section
          key={composition.labelling}
          title={bare(composition.labelling)}
          aside={parent && `grey: ${parent.name}`}
        >
          <Composition composition={composition} count={card.count} parentCount={parent ? card.parent_count : 0} />
          {cell && <Why cell={cell} labelling={composition.labelling} />}
        </Section>
      ))}
      {!cell && card.notes.length > 0 && (
        <Section title="Notes on cells" aside={`${card.notes.length} of ${formatCount(card.note_count)}`}>
          <CellNotes notes={card.notes} />
        </Section>
      )}
    </>
  );
}

function Section({ title, aside, children }: { title: string; aside?: string; children: ReactNode }) {
  return (
    <div>
      <h4 className="card-heading">
        {title}
        <span>{aside}</span>
      </h4>
      {children}
    </div>
  );
}
