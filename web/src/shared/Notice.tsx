import { Stack, Text } from "@mantine/core";
import type { ReactNode } from "react";

/** Fills a panel that has nothing to draw: says why, and offers the next step. */
export function Notice({ children, action }: { children: ReactNode; action?: ReactNode }) {
  return (
    <Stack h="100%" p="lg" gap="sm" align="center" justify="center">
      <Text size="sm" c="dimmed" ta="center" maw={420}>
        {children}
      </Text>
      {action}
    </Stack>
  );
}
