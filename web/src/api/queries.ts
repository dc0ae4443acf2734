/** Fetching. Whatever is fetched is fetched again when the study changes, by whoever's hand. */

import { notifications } from "@mantine/notifications";
import { keepPreviousData, QueryCache, QueryClient, useQuery } from "@tanstack/react-query";
import { api, body, NotYet, type Schemas } from "./client";

const POLL_MS = 1000;
const JOB_POLL_MS = 300;

export function reportError(error: unknown): void {
  const message = error instanceof Error ? error.message : String(error);
  notifications.show({ id: message, message, color: "red", autoClose: 10_000 });
}

export const queryClient = new QueryClient({
  queryCache: new QueryCache({ onError: (error, query) => query.meta?.quiet || reportError(error) }),
  // The server is often on this computer, where it answers without a network.
  defaultOptions: {
    queries: {
      retry: (_, error) => error instanceof NotYet,
      retryDelay: POLL_MS,
      staleTime: Infinity,
      gcTime: 10_000,
      networkMode: "always",
    },
  },
});

export const statusQuery = { queryKey: ["status"], queryFn: () => body(api.GET("/api/status")), meta: { quiet: true } };

/** Revisions, what can be undone, and jobs. Call `usePolling` once to keep it fresh. */
export function useStatus<Part = Schemas["Status"]>(select?: (status: Schemas["Status"]) => Part) {
  return useQuery({ ...statusQuery, select }).data;
}

/** Returns the error, if the server has stopped answering. */
export function usePolling(): Error | null {
  return useQuery({
    ...statusQuery,
    refetchInterval: ({ state }) => (state.data?.jobs.some((job) => job.state === "running") ? JOB_POLL_MS : POLL_MS),
    refetchOnWindowFocus: "always",
  }).error;
}

export interface Fetching {
  /** "data" for what people's edits cannot change, such as pixels. */
  follows?: "data" | "edits";
  enabled?: boolean;
  /** Whether the last reply stands in while the next is on its way. By default it does. */
  keep?: boolean;
  /** No toast for a failure, because the caller shows it. */
  quiet?: boolean;
}

/** Undefined while there is no study to ask about. */
export function useRevision(follows: Fetching["follows"] = "edits"): string | undefined {
  return useStatus(({ has_study, data_revision, edit_revision }) =>
    has_study ? `${data_revision}.${follows === "edits" ? edit_revision : ""}` : undefined,
  );
}

/** `key` holds all that the request depends on, so a late reply to an earlier request is never shown. */
export function useServer<Body>(
  key: unknown[],
  request: () => Promise<{ data?: Body }>,
  { follows, enabled = true, keep = true, quiet }: Fetching = {},
) {
  const revision = useRevision(follows);
  return useQuery({
    queryKey: [...key, revision],
    queryFn: () => body(request()),
    enabled: enabled && revision !== undefined,
    placeholderData: keep ? keepPreviousData : undefined,
    meta: { quiet },
  });
}

/** Send an edit or start a job, and refresh every view. A refusal becomes a toast, and the result is then null. */
export async function edit<Body>(request: Promise<{ data?: Body }>): Promise<{ data: Body } | null> {
  const sent = queryClient.getMutationCache().build(queryClient, {
    networkMode: "always",
    mutationFn: async () => ({ data: await body(request) }),
    onSuccess: () => queryClient.refetchQueries(statusQuery),
    onError: reportError,
  });
  return sent.execute(undefined).catch(() => null);
}
