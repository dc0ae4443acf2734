import { Check } from "lucide-react";
import type { Schemas } from "../api/client";
import { useFeatures } from "../plots/features";

export function share({ positive, negative }: { positive: number; negative: number }): string {
  const fraction = positive / (positive + negative || 1);
  const digits = fraction < 0.01 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 1 };
  return fraction.toLocaleString("en", { style: "percent", ...digits });
}

interface Props {
  summaries: Schemas["GateSummary"][];
  chosen: string;
  onChoose: (feature: string) => void;
}

const keepInSight = (row: HTMLElement | null) => void row?.scrollIntoView({ block: "nearest" });

export function MarkerList({ summaries, chosen, onChoose }: Props) {
  const { nameOf } = useFeatures();
  return (
    <nav className="gate-markers" aria-label="Markers">
      {summaries.map(({ feature, gate, ...counts }) => (
        <button
          type="button"
          key={feature}
          className="gate-marker"
          ref={feature === chosen ? keepInSight : null}
          title={nameOf(feature)}
          aria-current={feature === chosen}
          onClick={() => onChoose(feature)}
        >
          <Check aria-label={gate ? "gated" : undefined} visibility={gate ? "visible" : "hidden"} />
          <span>{nameOf(feature)}</span>
          {gate && <small>{share(counts)}</small>}
        </button>
      ))}
    </nav>
  );
}
