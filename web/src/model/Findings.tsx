import { Tabs } from "@mantine/core";
import { useState } from "react";
import { api, body, type Schemas } from "../api/client";
import { reportError } from "../api/queries";
import { useLabelSettings } from "../label/settings";
import { useFeatures } from "../plots/features";
import { bare, counted, formatCount } from "../shared/format";
import { HeatMap } from "../shared/HeatMap";
import { Lead } from "../shared/Lead";
import { openPanel } from "../shell/panels";
import { select } from "../state/selection";
import { TREE_LABELLING } from "../viewer/useCells";
import { BarList, RocCurves } from "./Charts";

type Found = Schemas["Findings"];

const SCORES = { accuracy: "Accuracy", balanced_accuracy: "Balanced", macro_f1: "Macro-F1" };
const MOST_FEATURES = 40;

const fixed = (value: number | null) => value?.toFixed(2) ?? "–";

export function Findings({ id, found }: { id: string; found: Found }) {
  const { nameOf } = useFeatures();
  const gains = found.features.slice(0, MOST_FEATURES).map(({ name, gain }) => ({ name: nameOf(name), value: gain }));
  return (
    <>
      <Lead>
        Scores, with 95% intervals, on {counted(found.cells, "cell")} in {found.validation}.
        {found.main_classes && ` Accuracy on the main classes: ${found.main_classes.accuracy?.[0].toFixed(3)}.`}
      </Lead>
      <dl className="model-scores">
        {Object.entries(SCORES).map(([key, title]) => {
          const [value, low, high] = found.scores[key] ?? [];
          return (
            <div key={key}>
              <dt>{title}</dt>
              <dd data-testid={key}>{value?.toFixed(3)}</dd>
              <dd>
                {fixed(low ?? null)} to {fixed(high ?? null)}
              </dd>
            </div>
          );
        })}
      </dl>
      {found.notices.map((notice) => (
        <p key={notice} className="model-notice">
          {notice}
        </p>
      ))}
      <Tabs defaultValue="confusion" keepMounted={false} classNames={{ tab: "model-tab", panel: "model-page" }}>
        <Tabs.List grow>
          <Tabs.Tab value="confusion">Confusion</Tabs.Tab>
          <Tabs.Tab value="classes">Classes</Tabs.Tab>
          {gains.length > 0 && <Tabs.Tab value="features">Features</Tabs.Tab>}
          {found.comparison && <Tabs.Tab value="models">Models</Tabs.Tab>}
        </Tabs.List>
        <Tabs.Panel value="confusion">
          <Confusion id={id} found={found} />
        </Tabs.Panel>
        <Tabs.Panel value="classes">
          <Classes classes={found.per_class} />
        </Tabs.Panel>
        <Tabs.Panel value="features">
          <p className="model-note">Information gain, in bits, of {counted(found.features.length, "feature")}</p>
          <BarList label="Ranked features" rows={gains} most={gains[0]?.value} />
          {found.left_out.length > 0 && (
            <p className="model-note">{formatCount(found.left_out.length)} left out; the report says why.</p>
          )}
        </Tabs.Panel>
        <Tabs.Panel value="models">{found.comparison && <Trials {...found.comparison} />}</Tabs.Panel>
      </Tabs>
    </>
  );
}

function Confusion({ id, found }: { id: string; found: Found }) {
  const [, change] = useLabelSettings();
  const { labellings } = useFeatures();
  const names = found.per_class.map(({ name }) => name);
  const shares = found.confusion.map((row, at) =>
    row.map((count) => count / (found.per_class[at]?.cells ?? 1) || null),
  );

  async function open(row: number, column: number) {
    const params = { path: { model: id }, query: { labelled: names[row] ?? "", called: names[column] ?? "" } };
    select(await body(api.GET("/api/models/{model}/cells", { params })));
    const editable = labellings.some((each) => each !== TREE_LABELLING && bare(each) === found.labels);
    change({ kind: "selected", ...(editable && { labelling: found.labels }) });
    openPanel("label");
  }
  return (
    <>
      <p className="model-note">
        Rows are the cells' labels, and columns the model's calls. Click a square for its cells.
      </p>
      <HeatMap
        label="Confusion matrix"
        rows={names}
        columns={names}
        values={shares}
        unit="Share of the row"
        reach={1}
        texts={found.confusion.map((row) => row.map(formatCount))}
        onPick={(row, column) => open(row, column).catch(reportError)}
      />
    </>
  );
}

function Classes({ classes }: { classes: Found["per_class"] }) {
  const [lit, setLit] = useState<string | null>(null);
  return (
    <>
      <RocCurves classes={classes} lit={lit} />
      <table className="model-table" aria-label="Scores of each class">
        <thead>
          <tr>
            {["Class", "Cells", "Precision", "Recall", "AUC"].map((title) => (
              <th key={title}>{title}</th>
            ))}
          </tr>
        </thead>
        <tbody onMouseLeave={() => setLit(null)}>
          {classes.map(({ name, colour, cells, precision, recall, auc }) => (
            <tr key={name} onMouseEnter={() => setLit(name)}>
              <td title={name}>
                <i style={{ background: colour }} />
                {name}
              </td>
              <td>{formatCount(cells)}</td>
              <td>{fixed(precision)}</td>
              <td>{fixed(recall)}</td>
              <td>{auc.toFixed(3)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </>
  );
}

function Trials({ cells, folds, models, by_features }: Schemas["ModelComparison"]) {
  const row = (name: string, [value, low, high]: Schemas["Estimate"]) => ({
    name,
    value,
    interval: [low, high] as [number, number],
  });
  return (
    <>
      <p className="model-note">
        Accuracy on the same {folds} folds of {counted(cells, "cell")}, with 95% intervals
      </p>
      <BarList label="Kinds of model" rows={models.map(({ model, accuracy }) => row(model, accuracy))} />
      <p className="model-note">{by_features[0]?.model}, on the best few features</p>
      <BarList
        label="Numbers of features"
        rows={by_features.map(({ features, accuracy }) => row(counted(features, "feature"), accuracy))}
      />
    </>
  );
}
