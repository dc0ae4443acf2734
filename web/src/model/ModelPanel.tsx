import "./model.css";
import { Group, Select } from "@mantine/core";
import { Download, FileText } from "lucide-react";
import { api } from "../api/client";
import { useServer, useStatus } from "../api/queries";
import { download } from "../shared/download";
import { IconButton } from "../shared/IconButton";
import { Notice } from "../shared/Notice";
import { useSettings } from "../state/view";
import { ApplyButton } from "./ApplyButton";
import { Findings } from "./Findings";
import { TrainForm } from "./TrainForm";

const DEFAULTS = { shown: "" };
const WHEN = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" });

export default function ModelPanel() {
  const [{ shown }, change] = useSettings("model", DEFAULTS);
  // A model is no edit, so it is the end of a job that says there may be a new one.
  const ended = useStatus(({ jobs }) => jobs.flatMap(({ id, state }) => (state === "done" ? [id] : [])).join());
  const list = useServer(["models", ended], () => api.GET("/api/models")).data;
  const model = list?.models.find(({ id }) => id === shown) ?? list?.models[0];
  const params = { path: { model: model?.id ?? "" } };
  const found = useServer(["findings", params], () => api.GET("/api/models/{model}", { params }), {
    follows: "data",
    keep: false,
    enabled: model !== undefined,
  }).data;
  if (!list) return null;

  return (
    <div className="model-panel">
      <TrainForm kinds={list.kinds} onTrained={(id) => change({ shown: id })} />
      {model ? (
        <>
          <Group gap={4} wrap="nowrap">
            <Select
              aria-label="Model"
              variant="filled"
              flex={1}
              comboboxProps={{ width: 320, position: "bottom-start" }}
              data={list.models.map((each) => ({
                value: each.id,
                label: `${each.labels}, ${WHEN.format(new Date(each.trained))}: ${each.model}`,
              }))}
              value={model.id}
              onChange={(to) => to && change({ shown: to })}
            />
            <IconButton icon={FileText} label="Open the report" onClick={() => open(`api/models/${model.id}/report`)} />
            <IconButton
              icon={Download}
              label="Download the model"
              onClick={() => download(`api/models/${model.id}/zip`, `${model.labels} model.zip`)}
            />
            <ApplyButton
              label="Apply"
              labels={model.labels}
              start={(body) => api.POST("/api/models/{model}/apply", { params, body })}
            />
          </Group>
          {found && <Findings id={model.id} found={found} />}
        </>
      ) : (
        <Notice>
          A model learns the classes of cells that were labelled, gated, clustered or saved as nodes. It is tested on
          cells that it has not seen, and kept in the study.
        </Notice>
      )}
    </div>
  );
}
