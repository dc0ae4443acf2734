import { Code } from "@mantine/core";

export function NoCells() {
  return (
    <>
      No cells yet. Find them with <Code>phenolens run</Code>
    </>
  );
}
