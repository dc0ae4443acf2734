/** The screen that is being set up, and the results of the latest that was run. */

import { api, type Schemas } from "../api/client";
import { useServer } from "../api/queries";
import { useStudy } from "../api/study";
import { bare } from "../shared/format";
import { useOpened } from "../state/opening";
import { useSettings } from "../state/view";

export type Setup = Schemas["ScreenSettings"];
export type Screened = Schemas["Screened"];

const UNCHANGED: Setup = {};
const NAMED = { treatment: /^(compound|treatment|drug|sirna)$/i, gene: /^gene$/i, assay: /^assay$/i };

export const including = (options: string[], chosen?: string | null) => [
  ...new Set([...options, ...(chosen ? [chosen] : [])]),
];

export const useScreened = () => useServer(["screen"], () => api.GET("/api/screen"));

/** What the person chose, over the latest screen's settings or, before the first, what the plate map suggests. */
export function useSetup() {
  const [plated, opened] = [useStudy()?.has_wells ?? false, useOpened()];
  const enabled = plated && opened;
  const map = useServer(["plate map"], () => api.GET("/api/plates/map"), { follows: "data", enabled }).data;
  const latest = useScreened().data;
  const [chosen, change] = useSettings("screen", UNCHANGED);
  const columns = Object.keys(map?.columns ?? {}).map(bare);
  const values = Object.entries(map?.columns ?? {}).flatMap(([name, own]) =>
    own.map((each) => `${bare(name)}=${each}`),
  );
  const named = Object.entries(NAMED).map(([option, name]) => [option, columns.find((each) => name.test(each))]);
  const suggested: Setup = { ...map?.controls, ...Object.fromEntries(named) };
  if (suggested.treatment && map?.doses[0]) suggested.dose = bare(map.doses[0]);
  const setup: Setup = { ...(latest?.settings ?? suggested), ...chosen };
  return { setup, change, map, columns, values, ready: map !== undefined && latest !== undefined };
}
