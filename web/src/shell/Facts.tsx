/** What the command line prints about a study: its facts, its problems, and the command itself. */

import { Code, CopyButton } from "@mantine/core";
import { Check, Copy } from "lucide-react";
import { Fragment } from "react";
import type { Schemas } from "../api/client";
import { formatCount } from "../shared/format";
import { IconButton } from "../shared/IconButton";

export function Facts({ facts }: { facts: Record<string, string> }) {
  return (
    <dl className="facts">
      {Object.entries(facts).map(([heading, text]) => (
        <Fragment key={heading}>
          <dt>{heading}</dt>
          <dd>{text}</dd>
        </Fragment>
      ))}
    </dl>
  );
}

interface ProblemsProps {
  title: string;
  problems: Schemas["Problem"][];
  unlisted?: number;
  /** Shows them unfolded. */
  warning?: boolean;
}

export function Problems({ title, problems, unlisted = 0, warning = false }: ProblemsProps) {
  if (!problems.length) return null;
  return (
    <details className="problems" open={warning} data-warning={warning}>
      <summary>{`${title} (${formatCount(problems.length + unlisted)})`}</summary>
      <ul>
        {problems.map(({ subject, reason }) => (
          <li key={subject + reason} title={subject}>
            <b>{subject.split(/[/\\]/).at(-1)}</b>: {reason}
          </li>
        ))}
        {unlisted > 0 && <li>and {formatCount(unlisted)} more</li>}
      </ul>
    </details>
  );
}

export function Command({ line }: { line: string }) {
  return (
    <div className="command">
      <Code block data-testid="command">
        {line}
      </Code>
      <CopyButton value={line}>
        {({ copied, copy }) => <IconButton icon={copied ? Check : Copy} label="Copy the command" onClick={copy} />}
      </CopyButton>
    </div>
  );
}
