import { Menu } from "@mantine/core";
import { Download } from "lucide-react";
import { api, type Recipe, type Schemas } from "../api/client";
import { finished } from "../api/jobs";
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
    const ticket = await finished<string>(api.POST("/api/exports", { body: { recipe, format } }));
    if (ticket) download(`api/exports/${ticket}`, `${name}.${format}`);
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
