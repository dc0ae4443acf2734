import { Text, type TextProps } from "@mantine/core";
import type { ReactNode } from "react";

interface Props extends TextProps {
  children: ReactNode;
  /** More about it, for whoever points at it. */
  title?: string;
  /** It tells of a job's result, which the study has moved on from. */
  outdated?: boolean;
}

/** A panel's first sentence, which says what was found. */
export function Lead({ children, outdated, ...rest }: Props) {
  return (
    <Text className="lead" size="xs" c="dark.0" data-testid="lead" {...rest}>
      {outdated && (
        <Text span inherit c="yellow.4">
          The study has changed since this was run.{" "}
        </Text>
      )}
      {children}
    </Text>
  );
}
