import { Text } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { api, type Schemas } from "../api/client";
import { useRevision, useServer } from "../api/queries";
import { Crops } from "../card/Crops";
import { useScreened } from "../screen/setup";
import { formatValue } from "../shared/format";
import { showImage } from "../state/camera";
import { useChannels } from "../state/channels";
import { useView } from "../state/view";
import { useWells } from "./wells";
import "../card/card.css";

const SETTLE_MS = 250;

/** The open well: what it holds, a fair sample of its cells, and a montage of its sites. */
export function WellCard({ well }: { well?: Schemas["WellView"] }) {
  const { here, sites } = useWells();
  const images = sites.map(({ name }) => name);
  const pictured = sites.filter((site) => site.has_pixels);
  const cells = useServer(["well gallery", images], () => api.POST("/api/plates/gallery", { body: { images } }), {
    enabled: pictured.length > 0,
    keep: false,
  }).data;
  const [channels] = useDebouncedValue(useChannels().channels, SETTLE_MS, { leading: true });
  const coloured = useView(({ colouring }) => (colouring.by === "class" ? colouring.column : null));
  const scored = useScreened().data;
  const labelling = coloured ?? (scored?.outdated ? null : scored?.settings.classes);
  const revision = useRevision() ?? "";
  if (!well) return null;

  const across = Math.ceil(Math.sqrt(pictured.length));
  const query = { channels: JSON.stringify(channels), size: `${Math.ceil(900 / Math.max(across, 1.5))}`, revision };
  const about = Object.entries(well.about).map(([name, value]) => `${name} ${value}`);
  return (
    <section className="well-card" aria-label="Well">
      <Text size="xs" c="dimmed" lineClamp={2} title={about.join("\n")}>
        <b data-testid="well">{well.well}</b> <b>{formatValue(well.value)}</b> {well.flags && <em>{well.flags}</em>}{" "}
        {about.join(" · ")}
      </Text>
      {cells && <Crops cells={cells} />}
      {cells?.length === 0 && (
        <Text size="xs" c="dimmed">
          No cells count in this well.
        </Text>
      )}
      <div className="well-sites" style={{ gridTemplateColumns: `repeat(${across}, 1fr)` }}>
        {channels.length > 0 &&
          pictured.map(({ name, site }) => (
            <button
              key={name}
              type="button"
              aria-current={across > 1 && name === here?.name}
              onClick={() => showImage(name)}
            >
              <img
                src={`api/plates/site?${new URLSearchParams({ image: name, ...query, ...(labelling && { labelling }) })}`}
                alt={`Site ${site ?? 1}`}
              />
            </button>
          ))}
      </div>
    </section>
  );
}
