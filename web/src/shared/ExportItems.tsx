import { Menu } from "@mantine/core";
import { QueryObserver } from "@tanstack/react-query";
import { Download } from "lucide-react";
import { api, type Recipe, type Schemas } from "../api/client";
import { edit, queryClient, statusQuery } from "../api/queries";
import { download } from "./download";
import { counted } from "./format";

const FORMATS = [
  { format: "csv", label: "CSV" },
  { format: "xlsx", label: "Excel" },
  { format: "parquet", label: "Parquet" },
] as const;

/** A menu's items that download some cells as a table. */
export function ExportItems({ recipe, name, count }: { recipe: Recipe; name: string; count: number }) {
  async function save(format: Schemas["ExportRequest"]["format"]) {
    const started = await edit(api.POST("/api/exports", { body: { recipe, format } }));
    const job = started && (await ended(started.data.id));
    if (job?.state === "done") download(`api/exports/${job.result}`, `${name}.${format}`);
  }
  return (
    <>
      <Menu.Label>Export {counted(count, "cell")}</Menu.Label>
      {FORMATS.map(({ format, label }) => (
        <Menu.Item key={format} leftSection={<Download />} disabled={!count} onClick={() => save(format)}>
          {label}
        </Menu.Item>
      ))}
    </>
  );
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
