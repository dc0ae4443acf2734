import { Box, Group, Text, UnstyledButton } from "@mantine/core";
import { bare, formatCount, formatValue } from "../shared/format";
import { modeOf } from "../shared/SelectionSurface";
import { select } from "../state/selection";
import { type Legend, RAMP, VIEWER } from "./useCells";

const GRADIENT = `linear-gradient(to right, ${RAMP.filter((_, step) => step % 15 === 0)})`;

export function Key({ name, colour }: { name: string; colour?: string }) {
  return (
    <Group gap={6} wrap="nowrap" miw={0}>
      <Box bg={colour} w={10} h={10} bdrs={2} flex="none" />
      <Text size="xs" truncate>
        {name}
      </Text>
    </Group>
  );
}

/** What the colours mean. A click on a class selects it. */
export function LegendCard({
  channels,
  legend,
}: {
  channels: { name: string; colour: string }[];
  legend: Legend | null;
}) {
  const keys = [...channels, ...(legend?.kind === "keys" ? legend.classes : [])];
  const scale = legend?.kind === "keys" ? null : legend;
  if (keys.length === 0 && !scale) return null;
  return (
    <aside className="floating viewer-legend" aria-label="Legend">
      {keys.map(({ name, colour }) => (
        <Key key={name + colour} name={name} colour={colour} />
      ))}
      {scale && (
        <Text size="xs" fw={600} truncate flex="none">
          {bare(scale.column)}
          {scale.kind === "classes" && (
            <Text span inherit c="dimmed" fw={400}>
              , in this image
            </Text>
          )}
        </Text>
      )}
      {scale?.kind === "ramp" && (
        <div>
          <div style={{ minWidth: 130, height: 8, borderRadius: 2, background: GRADIENT }} />
          <Group justify="space-between" fz="xs" c="dimmed">
            <span>{formatValue(scale.range[0])}</span>
            <span>{formatValue(scale.range[1])}</span>
          </Group>
        </div>
      )}
      {scale?.kind === "classes" && <Classes {...scale} />}
    </aside>
  );
}

function Classes({ column, classes, unlisted }: Extract<Legend, { kind: "classes" }>) {
  return (
    <>
      {classes.map(({ name, colour, count }) => (
        <UnstyledButton
          key={name + colour}
          className="viewer-row"
          onClick={(event) => select({ kind: "class", labelling: column, classes: [name] }, modeOf(event), VIEWER)}
        >
          <Key name={name} colour={colour} />
          <Text size="xs" c="dimmed">
            {formatCount(count)}
          </Text>
        </UnstyledButton>
      ))}
      {(unlisted > 0 || classes.length === 0) && (
        <Text size="xs" c="dimmed">
          {unlisted ? `and ${formatCount(unlisted)} more` : "None in this image yet"}
        </Text>
      )}
    </>
  );
}
