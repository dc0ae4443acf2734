import { CloseButton, Group, Loader, Text } from "@mantine/core";
import { useIsFetching, useIsMutating } from "@tanstack/react-query";
import { usePolling } from "../api/queries";
import { useColumns, useCounting, useNodes } from "../api/study";
import { counted, formatCount } from "../shared/format";
import { SELECTED } from "../shared/palettes";
import { activate, clearSelection } from "../state/selection";
import { ROOT, useView } from "../state/view";
import { JobList } from "./JobList";

export function StatusBar() {
  const silence = usePolling();
  const { data: counts, error } = useCounting();
  const winsorised = useColumns()?.winsorised ?? [];
  const selecting = useView((view) => view.selection !== null);
  const active = useView((view) => view.node);
  const node = useNodes().data?.nodes.find(({ id }) => id === active);
  return (
    <footer className="status-bar">
      {counts && <span data-testid="total">{counted(counts.total, "cell")}</span>}
      {counts && counts.excluded > 0 && <span data-testid="excluded">{formatCount(counts.excluded)} excluded</span>}
      {counts && node && active !== ROOT && (
        <Group gap={4} wrap="nowrap" c="dark.0">
          <Text inherit c={node.colour}>
            ●
          </Text>
          <Text inherit truncate maw={260} data-testid="subset">
            {formatCount(counts.subset)} in {node.name}
          </Text>
          <CloseButton size="xs" aria-label="Leave the subset" onClick={() => activate(ROOT)} />
        </Group>
      )}
      {selecting && (counts || error) && (
        <Group gap={6} wrap="nowrap" miw={0}>
          {counts && (
            <Text inherit c={SELECTED} data-testid="selected">
              {formatCount(counts.selected)} selected
            </Text>
          )}
          <Text inherit truncate c={error ? "red.4" : undefined} title={error?.message ?? counts?.words}>
            {error?.message ?? counts?.words}
          </Text>
          <CloseButton size="xs" aria-label="Clear the selection" onClick={clearSelection} />
        </Group>
      )}
      <Group ml="auto" gap="md" wrap="nowrap">
        {silence && (
          <Text inherit c="red.4" role="alert">
            {silence.message}
          </Text>
        )}
        {winsorised.length > 0 && (
          <Text inherit c="yellow.4" title={winsorised.join(", ")}>
            Shown as measured; exports Winsorise {counted(winsorised.length, "feature")}
          </Text>
        )}
        <JobList />
        <Activity />
      </Group>
    </footer>
  );
}

function Activity() {
  const fetching = useIsFetching({ predicate: (query) => query.queryKey[0] !== "status" || !query.state.data });
  const busy = useIsMutating() + fetching > 0;
  return (
    <Group w={12} aria-busy={busy}>
      {busy && <Loader size={12} color="gray" className="late" />}
    </Group>
  );
}
