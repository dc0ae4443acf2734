import { Anchor } from "@mantine/core";
import { startAt } from "../start/draft";

export function NoCells() {
  return (
    <>
      No cells yet.{" "}
      <Anchor component="button" inherit onClick={() => startAt("Cells")}>
        Find them
      </Anchor>
    </>
  );
}
