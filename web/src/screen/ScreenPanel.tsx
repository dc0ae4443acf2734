import { Tabs, Text } from "@mantine/core";
import { FileSpreadsheet, FileText } from "lucide-react";
import { plateKey, useWells } from "../plates/wells";
import { download } from "../shared/download";
import { counted, formatCount, formatValue } from "../shared/format";
import { IconButton } from "../shared/IconButton";
import { Lead } from "../shared/Lead";
import { Notice } from "../shared/Notice";
import { openPanel } from "../shell/panels";
import { getView, useSettings } from "../state/view";
import { CurvePlot } from "./CurvePlot";
import { Paged, Rows } from "./Rows";
import { SetupForm } from "./SetupForm";
import { type Screened, useScreened, useSetup } from "./setup";
import "./screen.css";

const DEFAULTS = { tab: "Hits" };
const KEYS = {
  Quality:
    "Z' is at most 1, and above 0.5 the controls lie well apart. SSMD is their difference over its SD, the V factor is Z' for a dose series, and CV is the SD of the positive (+) or negative (−) controls over their mean.",
  Curves: "Dots are wells, and the band is the EC50's interval.",
  Comparison: "Each row is a way to tell the controls apart. The one in blue gave the hits.",
};

const fixed = (value: number | null, digits = 2) => value?.toFixed(digits);
const percent = (share: number | null) => (share == null ? null : `${(100 * share).toFixed(1)}%`);

export default function ScreenPanel() {
  const { ready, here } = useWells();
  const screened = useScreened().data;
  const setUp = useSetup().ready;
  if (!here) return ready ? <Notice>A screen needs images or cells that lie in the wells of a plate.</Notice> : null;
  if (!setUp) return null;
  return (
    <div className="screen-panel">
      <SetupForm />
      {screened ? (
        <Results screened={screened} />
      ) : (
        <Notice>
          Say which wells are controls, here or by dragging over them on the plate, and run the screen. With “Learned”,
          it finds by itself what tells them apart.
        </Notice>
      )}
    </div>
  );
}

function Results({ screened }: { screened: Screened }) {
  const [settings, change] = useSettings("screen results", DEFAULTS);
  const { here, plates, openWell, openPlate } = useWells();
  const { facts, hits, curves, comparison, problems } = screened;
  const counts = {
    Hits: hits.length,
    Quality: null,
    Curves: curves.length,
    Comparison: null,
    Notices: problems.length,
  };
  const absent = { Curves: !curves.length, Comparison: !comparison.length, Notices: !problems.length };
  const tabs = Object.entries(counts).filter(([name]) => !absent[name as keyof typeof absent]);
  const tab = tabs.some(([name]) => name === settings.tab) ? settings.tab : DEFAULTS.tab;
  const several = plates.length > 1;
  const found = `${hits.length ? counted(hits.length, "hit") : "No hit"}. The assay's Z' is ${facts["Z'"]}.`;
  const summary = `${found} ${tab === "Curves" ? KEYS.Curves : `Read-out: ${facts["Read-out"]}.`}`;
  return (
    <Tabs className="screen-results" value={tab} onChange={(tab) => tab && change({ tab })} keepMounted={false}>
      <Tabs.List>
        {tabs.map(([name, count]) => (
          <Tabs.Tab key={name} value={name} rightSection={count === null ? null : <small>{formatCount(count)}</small>}>
            {name}
          </Tabs.Tab>
        ))}
        <IconButton
          ml="auto"
          icon={FileText}
          label="Save the report"
          onClick={() => download("api/screen/report.html", "report.html")}
        />
        <IconButton
          icon={FileSpreadsheet}
          label="Save the workbook"
          onClick={() => download("api/screen/screen.xlsx", "screen.xlsx")}
        />
      </Tabs.List>
      <Lead px="xs" py={4} truncate title={summary} outdated={screened.outdated}>
        {summary}
      </Lead>
      <Tabs.Panel value="Hits">
        {hits.length === 0 && <Notice>No hits: {facts.Hits}.</Notice>}
        <Rows
          rows={hits}
          isCurrent={(hit) => !!here && plateKey(hit) === plateKey(here) && hit.well === here.well}
          onOpen={(hit) => {
            openWell(hit);
            if (!getView().panels.includes("plates")) openPanel("plates");
          }}
          columns={{
            Treatment: (hit) => hit.treatment,
            Gene: (hit) => hit.gene,
            Dose: ({ dose, unit }) => (dose == null ? null : `${dose} ${unit ?? ""}`),
            Plate: (hit) => (several ? hit.plate : null),
            Well: ({ well, wells }) => (wells > 1 ? `${well} +${wells - 1}` : well),
            Time: (hit) => hit.time,
            "% of control": (hit) => fixed(hit.percent, 0),
            z: (hit) => fixed(hit.z, 1),
            q: ({ q }) => (q < 0.001 ? q.toExponential(0) : formatValue(q)),
            Flags: (hit) => hit.flags,
          }}
        />
      </Tabs.Panel>
      <Tabs.Panel value="Quality">
        <Rows
          rows={screened.plates}
          isCurrent={(part) => several && !!here && plateKey(part) === plateKey(here)}
          onOpen={(part) => plates.filter((plate) => plateKey(plate) === plateKey(part)).forEach(openPlate)}
          columns={{
            Plate: (part) => (several || !part.assay ? part.plate : null),
            Assay: (part) => part.assay,
            Time: (part) => part.time,
            "Z'": (part) => fixed(part.z_prime) ?? "–",
            "95% interval": ({ z_prime_low: low, z_prime_high: high }) =>
              low == null ? null : `${fixed(low)} to ${fixed(high)}`,
            "Robust Z'": (part) => fixed(part.robust_z_prime),
            SSMD: (part) => fixed(part.ssmd, 1),
            "V factor": (part) => fixed(part.v_factor),
            "CV +": (part) => percent(part.positive_cv),
            "CV −": (part) => percent(part.negative_cv),
          }}
        />
        <Text size="xs" c="dimmed" px="xs">
          {KEYS.Quality}
        </Text>
      </Tabs.Panel>
      <Tabs.Panel value="Curves">
        <Paged items={curves} size={12}>
          {(page) => (
            <div className="screen-curves">
              {page.map((curve) => (
                <CurvePlot key={JSON.stringify([curve.treatment, curve.assay, curve.time])} curve={curve} />
              ))}
            </div>
          )}
        </Paged>
      </Tabs.Panel>
      <Tabs.Panel value="Comparison">
        <Text size="xs" c="dimmed" px="xs">
          {KEYS.Comparison}
        </Text>
        <Rows
          rows={comparison}
          isCurrent={(row) => row.chosen}
          columns={{
            Assay: (row) => row.assay,
            Time: (row) => row.time,
            "Read-out": (row) => row.readout,
            Accuracy: (row) => percent(row.accuracy),
            "Tested on": (row) => row.accuracy_on,
            AUC: (row) => fixed(row.auc ?? null, 3),
            "Z'": (row) => fixed(row.z_prime),
          }}
        />
      </Tabs.Panel>
      <Tabs.Panel value="Notices">
        <Rows rows={problems} isCurrent={() => false} columns={{ Notice: String }} />
      </Tabs.Panel>
    </Tabs>
  );
}
