import { TextInput } from "@mantine/core";
import { FileText, Search, Settings2 } from "lucide-react";
import { useState } from "react";
import { useWells } from "../plates/wells";
import { Rows } from "../screen/Rows";
import { download } from "../shared/download";
import { counted } from "../shared/format";
import { IconButton } from "../shared/IconButton";
import { Lead } from "../shared/Lead";
import { Notice } from "../shared/Notice";
import { ProfileForm } from "./ProfileForm";
import { fixed, formatQ, type Profiled, useOpen, useProfiled } from "./profiled";
import { TreatmentCard } from "./TreatmentCard";
import { TreatmentMap } from "./TreatmentMap";
import "../card/card.css";
import "../screen/screen.css";
import "./profiles.css";

export default function ProfilesPanel() {
  const { ready, here } = useWells();
  const profiled = useProfiled().data;
  const [open] = useOpen();
  if (!here) return ready ? <Notice>Profiling needs images or cells that lie in the wells of a plate.</Notice> : null;
  if (profiled === undefined) return null;
  if (!profiled || open.settingUp) return <ProfileForm latest={profiled?.setup} />;
  const treatment = profiled.treatments.find(({ name }) => name === open.treatment);
  return treatment ? <TreatmentCard treatment={treatment} profiled={profiled} /> : <Overview profiled={profiled} />;
}

function Overview({ profiled }: { profiled: Profiled }) {
  const [, change] = useOpen();
  const [typed, setTyped] = useState("");
  const { facts, problems, treatments } = profiled;
  const wanted = typed.trim().toLowerCase();
  const found = treatments.filter(({ name, kind }) => `${name} ${kind}`.toLowerCase().includes(wanted));
  const inFull = Object.entries(facts).map(([heading, text]) => `${heading}: ${text}`);
  return (
    <div className="card profiles">
      <div className="profiles-bar">
        <Lead title={inFull.join("\n")} outdated={profiled.outdated}>
          {profiled.lead}
        </Lead>
        <IconButton icon={Settings2} label="Set up and run again" onClick={() => change({ settingUp: true })} />
        <IconButton
          icon={FileText}
          label="Save the report"
          onClick={() => download("api/profiles/report.html", "report.html")}
        />
      </div>
      {problems.length > 0 && (
        <details>
          <summary>{counted(problems.length, "notice")}</summary>
          {problems.map((problem) => (
            <p key={problem}>{problem}</p>
          ))}
        </details>
      )}
      <TreatmentMap profiled={profiled} shown={found} />
      <TextInput
        aria-label="Find a treatment"
        placeholder="Find a treatment or a mechanism"
        leftSection={<Search size={14} />}
        value={typed}
        onChange={(event) => setTyped(event.currentTarget.value)}
      />
      <Rows
        rows={found}
        isCurrent={() => false}
        onOpen={({ name }) => change({ treatment: name })}
        columns={{
          Treatment: ({ name }) => name,
          Effect: (row) => fixed(row.effect_size, 1),
          mAP: (row) => fixed(row.map),
          q: ({ q }) => formatQ(q),
          Active: ({ active }) => (active == null ? null : active ? "yes" : "no"),
        }}
      />
    </div>
  );
}
