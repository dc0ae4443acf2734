import { Button, Text } from "@mantine/core";
import { ArrowLeft } from "lucide-react";
import type { ReactNode } from "react";
import { api, type Schemas } from "../api/client";
import { useServer } from "../api/queries";
import { useImageName } from "../api/study";
import { Crops } from "../card/Crops";
import { selectImages } from "../plates/wells";
import { Paged } from "../screen/Rows";
import { counted, formatValue } from "../shared/format";
import { IconButton } from "../shared/IconButton";
import { setView, useView } from "../state/view";
import { fixed, formatQ, type Profiled, type Treatment, useOpen } from "./profiled";

type Detail = Schemas["TreatmentView"];

/** One treatment, and the ways from it to its cells. */
export function TreatmentCard({ treatment, profiled }: { treatment: Treatment; profiled: Profiled }) {
  const [, change] = useOpen();
  const { name, kind, active } = treatment;
  const detail = useServer(
    ["profiles", "treatment", name, profiled.stamp],
    () => api.GET("/api/profiles/treatment", { params: { query: { name } } }),
    { keep: false },
  ).data;
  const about = [
    profiled.setup.truth && kind,
    active == null ? "not tested" : active ? "active" : "not active",
    treatment.map != null && `mAP\u00a0${fixed(treatment.map)}`,
    treatment.q != null && `q\u00a0${formatQ(treatment.q)}`,
  ];
  return (
    <div className="card profiles">
      <div className="profiles-bar">
        <IconButton icon={ArrowLeft} label="All treatments" onClick={() => change({ treatment: null })} />
        <Text size="xs" c="dimmed">
          <b data-testid="treatment">{name}</b>
          {about.filter(Boolean).join(" · ")}
        </Text>
        <Button
          variant="default"
          disabled={!detail}
          onClick={() => selectImages(detail?.wells.flatMap(({ images }) => images) ?? [])}
        >
          Select cells
        </Button>
      </div>
      {detail && (
        <>
          <Part title="Typical cells" hint="Nearest to its medians" of={detail.typical}>
            <Crops cells={detail.typical} />
          </Part>
          <Part title="Typical controls" hint="On the same plates" of={detail.controls}>
            <Crops cells={detail.controls} />
          </Part>
          <Part title="Sets it apart" hint="Standard deviations of the controls" of={detail.features}>
            <Features features={detail.features} />
          </Part>
          <Part title="Neighbours" hint={profiled.measure} of={detail.neighbours}>
            <Neighbours neighbours={detail.neighbours} />
          </Part>
          <Part title="Wells" hint={counted(detail.wells.length, "well")} of={detail.wells}>
            <Wells wells={detail.wells} />
          </Part>
        </>
      )}
    </div>
  );
}

function Part({ title, hint, of, children }: { title: string; hint: string; of: unknown[]; children: ReactNode }) {
  if (!of.length) return null;
  return (
    <section aria-label={title}>
      <h3 className="card-heading">
        {title} <span>{hint}</span>
      </h3>
      {children}
    </section>
  );
}

function Features({ features }: Pick<Detail, "features">) {
  const coloured = useView(({ colouring }) => (colouring.by === "feature" ? colouring.column : null));
  const reach = Math.max(...features.map(({ shift }) => Math.abs(shift)));
  return features.map(({ feature, shift, q, of_cells }) => (
    <button
      key={feature}
      type="button"
      className="profiles-row"
      title={`${feature}\nq ${formatQ(q)}${of_cells ? "\nClick to colour the cells by it" : ""}`}
      aria-current={feature === coloured}
      disabled={!of_cells}
      onClick={() => setView({ colouring: { by: "feature", column: feature }, cellsShown: true })}
    >
      <span>{feature.replaceAll("_", " ")}</span>
      <span>{`${shift > 0 ? "+" : "−"}${Math.abs(shift).toFixed(1)}`}</span>
      <i data-lower={shift < 0} style={{ width: `${(100 * Math.abs(shift)) / reach}%` }} />
    </button>
  ));
}

function Neighbours({ neighbours }: Pick<Detail, "neighbours">) {
  const [, change] = useOpen();
  return neighbours.map(({ name, similarity, truth }) => (
    <button key={name} type="button" className="profiles-row" onClick={() => change({ treatment: name })}>
      <span>
        {name} <small>{truth}</small>
      </span>
      <span>{Math.abs(similarity) < 10 ? fixed(similarity) : formatValue(similarity)}</span>
    </button>
  ));
}

function Wells({ wells }: Pick<Detail, "wells">) {
  const image = useImageName();
  return (
    <Paged items={wells} size={24}>
      {(page) =>
        page.map(({ plate, well, time, cells, images }) => (
          <button
            key={JSON.stringify([plate, well, time])}
            type="button"
            className="profiles-row"
            aria-current={images.some((name) => name === image)}
            disabled={!images.length}
            onClick={() => selectImages(images)}
          >
            <span>
              {well} <small>{time ? `${plate}, time ${time}` : plate}</small>
            </span>
            <span>{cells != null && counted(cells, "cell")}</span>
          </button>
        ))
      }
    </Paged>
  );
}
