import { useEffect, useEffectEvent, useState } from "react";
import { api, type Schemas } from "../api/client";
import { edit, useServer, useStatus } from "../api/queries";

type Request = Omit<Schemas["ProjectionRequest"], "method">;

const cancel = (job: number) => edit(api.DELETE("/api/jobs/{job}", { params: { path: { job } } }));

function useKept(request: Schemas["ProjectionRequest"], enabled: boolean, jobsDone = 0) {
  const post = () => api.POST("/api/projection", { body: request });
  return useServer(["projection", request, jobsDone], post, { enabled, quiet: true });
}

/** The PCA at once and, if it is wanted, the UMAP in its place when the study has it. */
export function useProjection(request: Request, wantsUmap: boolean, enabled: boolean) {
  const jobs = useStatus((status) => status.jobs) ?? [];
  const [started, setStarted] = useState<{ fingerprint: string; job?: number } | null>(null);
  const umapRequest = { ...request, method: "UMAP" as const };
  const done = Math.max(0, ...jobs.filter(({ state }) => state === "done").map(({ id }) => id));
  const umap = useKept(umapRequest, enabled && wantsUmap, done);
  const made = wantsUmap ? umap.data?.projection : null;
  const pca = useKept({ ...request, method: "PCA" }, enabled && (!wantsUmap || made === null));
  const missing = wantsUmap && !made ? umap.data?.fingerprint : undefined;
  const job = jobs.find(({ id }) => id === started?.job);

  async function start(fingerprint: string) {
    // The page has moved on to other cells or features, so nobody is waiting for the earlier one.
    if (job?.state === "running" && started?.fingerprint !== fingerprint) cancel(job.id);
    const reply = await edit(api.POST("/api/projection/jobs", { body: umapRequest }));
    setStarted({ fingerprint, job: reply?.data.id });
  }
  const startOnce = useEffectEvent(start);
  const current = !umap.isPlaceholderData;
  const wanted = current && missing !== started?.fingerprint ? missing : undefined;
  useEffect(() => {
    if (wanted) startOnce(wanted);
  }, [wanted]);

  return {
    projection: made ?? pca.data?.projection,
    error: made ? null : pca.error,
    waiting: missing && job && { job, cancel: () => cancel(job.id), restart: () => start(missing) },
  };
}
