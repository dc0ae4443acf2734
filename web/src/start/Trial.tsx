import { Button, SegmentedControl, Select, Switch, UnstyledButton } from "@mantine/core";
import { Shuffle } from "lucide-react";
import { type MouseEvent, useState } from "react";
import { api, type Schemas } from "../api/client";
import { useDraft } from "./draft";
import { Refusal, Waiting } from "./parts";
import { about, type Reading, thumbnailUrl, useAnswer } from "./requests";

type Point = [number, number];

interface Props {
  reading: Reading;
  image: string;
  choices: Schemas["Choices"];
}

/** The outlines in one field, or in a region of it. */
export function Trial({ reading, image, choices: { features: _unseen, ...choices } }: Props) {
  const [, change] = useDraft();
  const [around, setAround] = useState<Point | null>(null);
  const [outlined, setOutlined] = useState(true);
  const [zoom, setZoom] = useState("Fit");
  const asked = { choices, image, around };
  const { data, error, isFetching, refetch } = useAnswer(["try", reading.id, asked], (signal) =>
    api.POST("/api/start/readings/{reading}/try", { params: about(reading), body: asked, signal }),
  );
  const { images } = reading;
  const { Image: shown = image, ...facts } = data?.facts ?? {};

  function show(name: string | null | undefined) {
    setAround(null);
    change({ image: name });
  }
  const another = () => images.at(images.indexOf(image) - 1 - Math.floor(Math.random() * (images.length - 1)));

  return (
    <div className="start-trial">
      <header>
        {images.length > 1 && (
          <>
            <Select aria-label="Field" searchable limit={200} data={images} value={image} onChange={show} />
            <Button variant="default" leftSection={<Shuffle />} onClick={() => show(another())}>
              Another field
            </Button>
          </>
        )}
        <Switch label="Outlines" ml="auto" checked={outlined} onChange={({ target }) => setOutlined(target.checked)} />
        <SegmentedControl aria-label="Zoom" data={["Fit", "Enlarged"]} value={zoom} onChange={setZoom} />
      </header>
      <div className="start-picture" data-zoom={zoom} data-stale={isFetching}>
        {error && !isFetching && (
          <Refusal title="No cells could be outlined" reason={error.message} onRetry={refetch} />
        )}
        {data && (
          <img
            src={outlined ? data[zoom === "Fit" ? "outlined" : "enlarged"] : data.plain}
            width={data.enlarged_width}
            alt={`Outlines in ${shown}`}
          />
        )}
      </div>
      {data && <Overview tried={data} src={thumbnailUrl(reading, shown)} onMove={setAround} />}
      {isFetching && <Waiting title="Trying the segmentation" />}
      <footer>
        {Object.entries(facts).map(([heading, text]) => (
          <span key={heading}>
            {heading} <strong data-testid={heading}>{text}</strong>
          </span>
        ))}
        {facts.Cells === "0" && <span role="status">Try another place, channel or diameter.</span>}
        <small>{data?.colours}</small>
      </footer>
    </div>
  );
}

/** The whole image, if the outlines are of a part. A click moves that part. */
function Overview({ tried, src, onMove }: { tried: Schemas["Tried"]; src: string; onMove: (to: Point) => void }) {
  const [[width, height], [left, top, right, bottom]] = [tried.size, tried.region];
  if (right - left === width && bottom - top === height) return null;
  function move({ currentTarget, clientX, clientY }: MouseEvent) {
    const box = currentTarget.getBoundingClientRect();
    onMove([
      Math.round(((clientX - box.x) / box.width) * width),
      Math.round(((clientY - box.y) / box.height) * height),
    ]);
  }
  return (
    <UnstyledButton
      className="start-overview"
      aria-label="Try another region"
      title="Click to try there"
      onClick={move}
    >
      <svg viewBox={`0 0 ${width} ${height}`} width={(170 * width) / Math.max(width, height)} aria-hidden="true">
        <image href={src} width={width} height={height} preserveAspectRatio="none" />
        <rect x={left} y={top} width={right - left} height={bottom - top} />
      </svg>
    </UnstyledButton>
  );
}
