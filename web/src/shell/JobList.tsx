import { CloseButton, Group, Progress } from "@mantine/core";
import { notifications } from "@mantine/notifications";
import { useEffect, useRef } from "react";
import { api } from "../api/client";
import { edit, useStatus } from "../api/queries";
import { withFieldNames } from "../shared/format";

const FIELDS = { readout: "Feature", classes: "Classes", hits: "Hits", ignore: "Ignore", treatment: "Treatment" };

/** Running jobs, each with a way to cancel it. One that fails gives its reason until that is dismissed. */
export function JobList() {
  const jobs = useStatus((status) => status.jobs);
  const told = useRef<Set<number>>(null);
  useEffect(() => {
    if (!jobs) return;
    const failed = jobs.filter((job) => job.state === "failed");
    for (const { id, title, reason } of failed) {
      if (!told.current || told.current.has(id)) continue; // Those from before the page was opened are old news.
      const message = withFieldNames(reason ?? "", FIELDS);
      notifications.show({ title: `${title} failed`, message, color: "red", autoClose: false });
    }
    told.current = new Set(failed.map((job) => job.id));
  }, [jobs]);

  return jobs
    ?.filter((job) => job.state === "running")
    .map(({ id, title, stage, done, total }) => (
      <Group key={id} gap={6} wrap="nowrap" data-testid="job">
        {stage ? `${title}: ${stage}` : title}
        <Progress aria-label={title} w={90} size="sm" value={total ? (100 * done) / total : 100} striped={!total} />
        <CloseButton
          size="xs"
          aria-label={`Cancel ${title}`}
          onClick={() => edit(api.DELETE("/api/jobs/{job}", { params: { path: { job: id } } }))}
        />
      </Group>
    ));
}
