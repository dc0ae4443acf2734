import { Menu } from "@mantine/core";
import { Download, FolderDown, Share } from "lucide-react";
import { api, type Recipe, type Schemas } from "../api/client";
import { finished } from "../api/jobs";
import { useStudy } from "../api/study";
import { useView } from "../state/view";
import { download } from "./download";
import { counted } from "./format";

type Request = Schemas["ExportRequest"];

const TABLES: Record<string, Request> = {
  CSV: { ending: ".csv" },
  Excel: { ending: ".xlsx" },
  Parquet: { ending: ".parquet" },
};
const FOR_TOOLS: Record<string, Request> = {
  "AnnData, for scanpy and scimap": { ending: ".h5ad" },
  "MCMICRO’s table": { form: "mcmicro", ending: ".csv" },
  "pycytominer’s single cells": { form: "pycytominer", ending: ".parquet" },
  "pycytominer’s well medians": { what: "samples", form: "pycytominer", ending: ".parquet" },
  "QuPath’s cells, with classes": { form: "qupath" },
};
const OF_THE_STUDY: Record<string, Request> = {
  "Masks as OME-TIFF": { what: "masks", form: "ome-tiff" },
  "Masks as OME-Zarr": { what: "masks", form: "ome-zarr" },
  "Regions for QuPath": { what: "regions" },
  "Table of images": { what: "samples", ending: ".csv" },
  "Methods paragraph": { what: "methods", ending: ".txt" },
};

async function save(body: Request, name: string) {
  const ticket = await finished<string>(api.POST("/api/exports", { body }));
  if (ticket) download(`api/exports/${ticket}`, name + ticket.slice(ticket.indexOf(".")));
}

/** A menu's items that download some cells, or something of the whole study. */
export function ExportItems({ recipe, name, count }: { recipe: Recipe; name: string; count: number }) {
  const study = useStudy();
  const colouring = useView((view) => view.colouring);
  const shown = colouring.by === "class" ? colouring.column : undefined;
  const saveCells = (request: Request) =>
    save({ ...request, recipe, classes: request.form === "qupath" ? shown : undefined }, name);
  return (
    <>
      <Menu.Label>Export {counted(count, "cell")}</Menu.Label>
      {Object.entries(TABLES).map(([label, request]) => (
        <Menu.Item key={label} leftSection={<Download />} disabled={!count} onClick={() => saveCells(request)}>
          {label}
        </Menu.Item>
      ))}
      <Submenu title="For another tool" icon={<Share />} requests={FOR_TOOLS} onPick={saveCells} />
      <Submenu
        title="From the whole study"
        icon={<FolderDown />}
        requests={OF_THE_STUDY}
        onPick={(request) => save(request, `${study?.name}-${request.what}`)}
      />
    </>
  );
}

interface SubmenuProps {
  title: string;
  icon: React.ReactNode;
  requests: Record<string, Request>;
  onPick: (request: Request) => void;
}

function Submenu({ title, icon, requests, onPick }: SubmenuProps) {
  return (
    <Menu.Sub>
      <Menu.Sub.Target>
        <Menu.Sub.Item leftSection={icon}>{title}</Menu.Sub.Item>
      </Menu.Sub.Target>
      <Menu.Sub.Dropdown>
        {Object.entries(requests).map(([label, request]) => (
          <Menu.Item key={label} onClick={() => onPick(request)}>
            {label}
          </Menu.Item>
        ))}
      </Menu.Sub.Dropdown>
    </Menu.Sub>
  );
}
