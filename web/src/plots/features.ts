/** Features under the names of their channels, and the cells that a plot draws. */

import { useMemo } from "react";
import type { Schemas } from "../api/client";
import { useColumns } from "../api/study";
import { combine, useScope } from "../state/selection";
import { ROOT } from "../state/view";

export function useFeatures() {
  const columns = useColumns();
  return useMemo(() => {
    const channels = new Map(Object.entries(columns?.channel_features ?? {}).map(([name, mean]) => [mean, name]));
    const nameOf = (feature: string) => channels.get(feature) ?? feature;
    const [markers, all] = [columns?.markers ?? [], new Set(columns?.features)];
    return {
      ready: columns !== undefined,
      markers,
      labellings: columns?.labellings ?? [],
      choices: [...new Set([...markers, ...all])].map((value) => ({ value, label: nameOf(value) })),
      has: (feature: string) => all.has(feature),
      nameOf,
      channelOf: (feature: string) => channels.get(feature),
      featureOf: (channel: string) => columns?.channel_features[channel],
    };
  }, [columns]);
}

/** A plot has two layers, fetched apart so that a new selection leaves the lower one alone. */
export function useLayers(id: string): { shown: Schemas["Scope"]; selected: Schemas["Scope"] | null } {
  const { show, node, selection } = useScope(id);
  const narrowed = selection && show === "subset" && node !== ROOT;
  return {
    shown: show === "selection" ? { show, node, selection } : { show, node },
    selected: selection && {
      show: "selection",
      node,
      selection: narrowed ? combine("intersection", { kind: "node", node }, selection) : selection,
    },
  };
}
