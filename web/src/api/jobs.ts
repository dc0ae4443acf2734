/** Waiting for long work. */

import { QueryObserver } from "@tanstack/react-query";
import type { Schemas } from "./client";
import { edit, queryClient, statusQuery } from "./queries";

/** Start a job and wait for its result. Null if it was refused, failed or was cancelled; the page says why. */
export async function finished<Result>(start: Promise<{ data?: Schemas["JobStatus"] }>): Promise<Result | null> {
  const started = await edit(start);
  const job = started && (await ended(started.data.id));
  return job?.state === "done" ? (job.result as Result) : null;
}

function ended(id: number): Promise<Schemas["JobStatus"]> {
  const status = new QueryObserver(queryClient, statusQuery);
  return new Promise((resolve) => {
    const look = () => {
      const job = status.getCurrentResult().data?.jobs.find((each) => each.id === id && each.state !== "running");
      if (!job) return;
      status.destroy();
      resolve(job);
    };
    status.subscribe(look);
    look();
  });
}
