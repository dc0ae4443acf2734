import type { Schemas } from "../api/client";
import { counted, formatShare } from "../shared/format";
import { CONTEXT } from "../shared/palettes";

interface Props {
  composition: Schemas["Composition"];
  count: number;
  /** 0 if there is no parent to compare with. */
  parentCount: number;
}

export function Composition({ composition, count, parentCount }: Props) {
  const rest = [
    { name: "Other classes", count: composition.in_other_classes },
    { name: "No class", count: composition.unclassed },
  ].map((each) => ({ ...each, colour: "var(--mantine-color-dark-4)", parent_count: 0 }));
  const percent = (part: number, whole: number) => `${whole && (100 * part) / whole}%`;
  return (
    <div className="card-rows">
      {[...composition.classes, ...rest]
        .filter((each) => each.count > 0)
        .map((each) => (
          <div key={each.name + each.colour} className="card-row" data-testid="class">
            <span title={each.name}>{each.name}</span>
            <svg height={20} width="100%" role="img">
              <title>{counted(each.count, "cell")}</title>
              <rect y={4} height={9} rx={1.5} width={percent(each.count, count)} fill={each.colour} />
              <rect y={14} height={3} width={percent(each.parent_count, parentCount)} fill={CONTEXT} />
            </svg>
            <span>{formatShare(each.count, count)}</span>
          </div>
        ))}
    </div>
  );
}
