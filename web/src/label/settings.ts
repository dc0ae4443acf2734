/** The Label panel's choices, which the Model panel also reads and sets. */

import type { Schemas } from "../api/client";
import { type Cell, useSettings } from "../state/view";

export type QueueKind = NonNullable<Schemas["Queue"]["kind"]>;

const DEFAULTS = {
  labelling: "Labels",
  /** By labelling, the classes that were typed. The study knows a class only once a cell has it. */
  typed: {} as Record<string, string[]>,
  kind: "uncertain" as QueueKind,
  like: null as Cell | null,
  ofClass: null as string | null,
};

export const LABEL = "label";

export const useLabelSettings = () => useSettings(LABEL, DEFAULTS);
