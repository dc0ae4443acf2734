/** The study's latest profiles, and what of them the panel has open. */

import { api, type Schemas } from "../api/client";
import { useServer } from "../api/queries";
import { useSettings } from "../state/view";

export type Profiled = Schemas["Profiled"];
export type Treatment = Schemas["ProfiledTreatment"];

const DEFAULTS = { treatment: null as string | null, settingUp: false };

export const useProfiled = (enabled = true) => useServer(["profiles"], () => api.GET("/api/profiles"), { enabled });
export const useOpen = () => useSettings("profiles", DEFAULTS);

export const fixed = (value: number | null | undefined, digits = 2) =>
  value?.toFixed(digits).replace(/^-(?=[0.]+$)/, "");
export const formatQ = (q: number | null) => (q == null ? null : q < 0.001 ? q.toExponential(0) : q.toFixed(3));
