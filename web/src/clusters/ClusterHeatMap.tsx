import { Text } from "@mantine/core";
import type { ReactNode } from "react";
import { api } from "../api/client";
import { useServer } from "../api/queries";
import { choose, useChosen } from "../labellings/actions";
import { ClassButton } from "../labellings/ClassButton";
import { useFeatures } from "../plots/features";
import { formatCount } from "../shared/format";
import { HeatMap } from "../shared/HeatMap";

const REACH = 2.5;
const HEADING_WIDTH = 120;
const NARROWEST_COLUMN = 14;

/** Markers by clusters, below `children`. A row selects its cells. */
export function ClusterHeatMap({ labelling, children }: { labelling: string; children: ReactNode }) {
  const request = () => api.POST("/api/clusters/heat-map", { body: { labelling } });
  const map = useServer(["heat map", labelling], request).data;
  const chosen = useChosen(labelling);
  const { nameOf } = useFeatures();
  if (!map) return null;
  return (
    <div className="cluster-map">
      {children}
      <div style={{ minWidth: HEADING_WIDTH + NARROWEST_COLUMN * map.features.length }}>
        <HeatMap
          label="Markers by cluster"
          rows={map.rows.map(({ name }) => name)}
          columns={map.features.map(nameOf)}
          values={map.rows.map(({ scores }) => scores)}
          unit="SD from all cells"
          centred
          reach={REACH}
          onPick={(row) => choose(labelling, map.rows[row]?.name ?? "", {}, false)}
          headings={map.rows.map(({ name, colour, count }) => (
            <ClassButton
              key={name}
              {...{ name, colour }}
              chosen={chosen.includes(name)}
              onClick={(event) => choose(labelling, name, event, false)}
            >
              <span className="class-share" data-testid="count">
                {formatCount(count)}
              </span>
            </ClassButton>
          ))}
        />
      </div>
      <Text size="10px" c="dark.3" lh={1.4}>
        Each square is a cluster's mean of a marker. Click a row to select its cells.
        {map.normalisation && ` Clustered after ${map.normalisation}.`}
      </Text>
    </div>
  );
}
