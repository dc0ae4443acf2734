import { counted, formatCount, formatShare } from "../shared/format";
import { Lead } from "../shared/Lead";
import type { Clouds } from "./clouds";

/** How many cells a plot holds, `placed` in what way, and how many of them are selected. */
export function CloudLead({ clouds: { shown, selected }, placed }: { clouds: Clouds; placed: string }) {
  return (
    <Lead px="sm">
      {counted(shown.count, "cell")}, {placed}
      {selected && `; ${formatCount(selected.count)} selected (${formatShare(selected.count, shown.count)})`}.
    </Lead>
  );
}
