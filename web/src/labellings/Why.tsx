import "./labellings.css";
import { Text } from "@mantine/core";
import { Check, X } from "lucide-react";
import { api } from "../api/client";
import { useServer } from "../api/queries";
import { useFeatures } from "../plots/features";
import { formatShare, formatValue } from "../shared/format";
import type { Cell } from "../state/view";

/** Why a cell has its class: where that came from, and each rule that the cell was tried against. */
export function Why({ cell: { image, label }, labelling }: { cell: Cell; labelling: string }) {
  const body = { image, label, labelling };
  const request = () => api.POST("/api/labellings/reason", { body });
  const reason = useServer(["reason", body], request, { keep: false }).data;
  const { nameOf } = useFeatures();
  if (!reason) return null;
  return (
    <div data-testid="why">
      <Text size="xs" c="dimmed">
        {reason.words.join(" ")}
        {reason.probability != null && ` Probability ${formatShare(reason.probability, 1)}.`}
      </Text>
      {reason.trials.map((trial) => (
        <div key={JSON.stringify(trial)} className="why-trial" data-won={trial.won} data-met={trial.met}>
          {trial.met ? <Check aria-label="Met" /> : <X aria-label="Not met" />}
          <span title={trial.phenotype}>{trial.phenotype}</span>
          <span>
            {trial.evidence.map(({ marker, word, value, gate, holds }) => (
              <div key={marker} data-holds={holds}>
                {nameOf(marker)} {word}: {formatValue(value)}, gate {formatValue(gate)}
              </div>
            ))}
          </span>
        </div>
      ))}
    </div>
  );
}
