/** What several steps are made of. */

import { Alert, Button, Loader, Progress, Stack, Text, TextInput, type TextInputProps } from "@mantine/core";
import { ArrowLeft, CircleAlert } from "lucide-react";
import type { ReactNode } from "react";
import type { Schemas } from "../api/client";
import { useStatus } from "../api/queries";
import { formatCount } from "../shared/format";
import { inPageWords } from "./requests";

interface StepProps {
  title: string;
  lead: ReactNode;
  side?: ReactNode;
  actions: ReactNode;
  onBack?: () => void;
  children: ReactNode;
}

export function Step({ title, lead, side, actions, onBack, children }: StepProps) {
  return (
    <>
      <main className={side ? "start-body" : "start-body start-narrow"}>
        <hgroup>
          <h1>{title}</h1>
          <p>{lead}</p>
        </hgroup>
        <div className="start-main">{children}</div>
        {side && <aside className="start-side">{side}</aside>}
      </main>
      <footer className="start-actions">
        {onBack && (
          <Button size="sm" variant="subtle" color="gray" mr="auto" leftSection={<ArrowLeft />} onClick={onBack}>
            Back
          </Button>
        )}
        {actions}
      </footer>
    </>
  );
}

export function Card({ title, note, children }: { title: string; note?: ReactNode; children?: ReactNode }) {
  return (
    <section className="start-card" aria-label={title}>
      <hgroup>
        <h2>{title}</h2>
        {note && <p>{note}</p>}
      </hgroup>
      {children}
    </section>
  );
}

export function Refusal({ title, reason, onRetry }: { title: string; reason: string; onRetry?: () => void }) {
  return (
    <Alert color="red" variant="outline" icon={<CircleAlert />} title={title} flex="none" className="start-refusal">
      <p className="start-reason">{inPageWords(reason)}</p>
      {onRetry && (
        <Button variant="default" onClick={onRetry}>
          Try again
        </Button>
      )}
    </Alert>
  );
}

/** Counts once it is left, or on Enter, as each change sets the server to work. */
export function Typed({
  value,
  onCommit,
  ...rest
}: Omit<TextInputProps, "value"> & { value?: string | null; onCommit: (text: string | null) => void }) {
  return (
    <TextInput
      key={value}
      defaultValue={value ?? ""}
      spellCheck={false}
      onBlur={({ target }) => target.value.trim() !== (value ?? "") && onCommit(target.value.trim() || null)}
      onKeyDown={(event) => event.key === "Enter" && event.currentTarget.blur()}
      {...rest}
    />
  );
}

function timeLeft(seconds: number): string {
  if (seconds < 55) return `${Math.max(5, 5 * Math.round(seconds / 5))} seconds`;
  const minutes = Math.round(seconds / 60);
  return minutes < 90 ? `${minutes} min` : `${(minutes / 60).toFixed(1)} hours`;
}

export function JobProgress({ job }: { job: Schemas["JobStatus"] }) {
  const { title, stage, done, total, seconds_left: left } = job;
  const counting = done < total;
  return (
    <Stack gap={6} w="100%">
      <div className="start-stage">
        <span>{counting ? `${stage}: ${formatCount(done)} of ${formatCount(total)}` : (!total && stage) || title}</span>
        {counting && left != null && <Text c="dimmed" inherit>{`about ${timeLeft(left)} left`}</Text>}
      </div>
      <Progress aria-label={title} value={counting ? (100 * done) / total : 100} animated={!counting} />
    </Stack>
  );
}

/** While a request is under way: its progress, once the server lists it among its jobs. */
export function Waiting({ title }: { title: string }) {
  const job = useStatus((status) => status.jobs.findLast((each) => each.title === title));
  return (
    <div className="start-waiting late" aria-busy>
      {job ? <JobProgress job={job} /> : [<Loader key="sign" size={16} />, title]}
    </div>
  );
}
