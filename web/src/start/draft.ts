/** What has been chosen so far. It lives in the URL, so the server writes nothing until the last step. */

import type { Schemas } from "../api/client";
import { queryClient, statusQuery } from "../api/queries";
import { START, setView, useSettings } from "../state/view";

export const STEPS = ["Images", "Check", "Cells", "Run"] as const;

export interface Draft {
  /** Null while the workbench is on show. */
  step: (typeof STEPS)[number] | null;
  chosen: Schemas["Chosen"];
  /** Null for those of the study's last run. */
  choices: Schemas["Choices"] | null;
  /** The image on show; null for the first. */
  image: string | null;
  /** Null for the folder that the server suggests. */
  study: string | null;
  onlyAdd: boolean;
  job: number | null;
}

export const BLANK: Draft = {
  step: null,
  chosen: {},
  choices: null,
  image: null,
  study: null,
  onlyAdd: false,
  job: null,
};

export const useDraft = () => useSettings("start", BLANK);

/** Leave the workbench for a step, with nothing chosen. */
export function startAt(step: Draft["step"]): void {
  setView(({ settings }) => ({ settings: { ...settings, start: { step } } }));
}

/** Go to the workbench of a study that is new or changed. The `command` that made it is shown there. */
export async function enterStudy(command?: string): Promise<void> {
  // Another study's revision may be the same number.
  queryClient.removeQueries({ type: "inactive" });
  await queryClient.refetchQueries(statusQuery);
  setView({ ...START, settings: command ? { study: { open: true, command } } : {} });
}
