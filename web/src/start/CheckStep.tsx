import { Button, Text } from "@mantine/core";
import type { UseQueryResult } from "@tanstack/react-query";
import { ArrowRight } from "lucide-react";
import type { Schemas } from "../api/client";
import { counted } from "../shared/format";
import { Facts, Problems } from "../shell/Facts";
import { useDraft } from "./draft";
import { FileField } from "./FileField";
import { Card, Refusal, Step, Typed, Waiting } from "./parts";
import { FIELDS, inPageWords, type Reading, thumbnailUrl } from "./requests";

export function CheckStep({ read }: { read: UseQueryResult<Reading> }) {
  const [, change] = useDraft();
  const reading = read.data;
  return (
    <Step
      title="Were they read correctly?"
      lead="This is what Phenolens made of the files. Name the channels, and add what else you know."
      side={<Additions reading={reading} />}
      onBack={() => change({ step: "Images" })}
      actions={
        <Button
          size="sm"
          rightSection={<ArrowRight />}
          disabled={!reading}
          onClick={() => change({ step: reading?.images.length ? "Cells" : "Run" })}
        >
          Looks right
        </Button>
      }
    >
      {read.error && !read.isFetching && (
        <Refusal title="The files could not be read like this" reason={read.error.message} onRetry={read.refetch} />
      )}
      {reading && !read.error && <AsRead reading={reading} />}
      {read.isFetching && <Waiting title="Reading the images" />}
    </Step>
  );
}

function AsRead({ reading }: { reading: Reading }) {
  const [draft, change] = useDraft();
  const { images, plates, problems, left_out: leftOut, other_panels: unlike, unlisted } = reading;
  const image = draft.image && images.includes(draft.image) && !unlike.includes(draft.image) ? draft.image : images[0];
  const { Channels: _shownBelow, ...facts } = reading.facts;
  const worded = (found: Schemas["Problem"][]) => found.map((each) => ({ ...each, reason: inPageWords(each.reason) }));
  return (
    <>
      <Card title="What was found">
        <div className="start-found">
          <Facts facts={image ? facts : reading.facts} />
          {plates.map((plate) => (
            <Plate key={plate.name} plate={plate} image={image} onOpen={(image) => change({ image })} />
          ))}
        </div>
        <Problems title="Needs a look" problems={worded(problems)} unlisted={unlisted} warning />
        <AsEarlier reading={reading} />
        <Problems title="Left out" problems={worded(leftOut)} />
      </Card>
      {image && <Channels reading={reading} image={image} />}
    </>
  );
}

/** A later plate usually has the first one's stains and objective. */
function AsEarlier({ reading: { earlier } }: { reading: Reading }) {
  const [{ chosen }, change] = useDraft();
  const { channels, pixel_size: size } = earlier ?? {};
  if (!channels && !size) return null;
  const same = { ...(channels && { channels, markers: null }), ...(size && { pixel_size: size }) };
  return (
    <Button variant="light" mr="auto" onClick={() => change({ chosen: { ...chosen, ...same }, choices: null })}>
      Use the earlier plate's {[channels && "channel names", size && "pixel size"].filter(Boolean).join(" and ")}
    </Button>
  );
}

interface PlateProps {
  plate: Schemas["ReadPlate"];
  image?: string;
  onOpen: (image: string) => void;
}

function Plate({ plate: { name, shape, wells }, image, onOpen }: PlateProps) {
  const [rows, columns] = shape;
  const mapped = wells.some((well) => well.described);
  const places = Array.from({ length: rows * columns }, (_, index) => index);
  return (
    <figure className="start-plate">
      <svg viewBox={`0 0 ${columns} ${rows}`}>
        <title>{name}</title>
        {places.map((place) => (
          <circle key={place} cx={(place % columns) + 0.5} cy={Math.floor(place / columns) + 0.5} r={0.12} />
        ))}
        {wells.map((well) => (
          // biome-ignore lint/a11y/noStaticElementInteractions: the next step has a list of the same fields.
          <circle
            key={well.name}
            data-well={well.name}
            data-mapped={well.described}
            aria-current={well.image === image}
            cx={well.column - 0.5}
            cy={well.row - 0.5}
            r={0.38}
            onClick={() => onOpen(well.image)}
          >
            <title>{well.name}</title>
          </circle>
        ))}
      </svg>
      <figcaption>
        {name && `${name}: `}
        {mapped ? "green wells are in the plate map" : "click a well to see it"}
      </figcaption>
    </figure>
  );
}

function Channels({ reading, image }: { reading: Reading; image: string }) {
  const [{ chosen, choices }, change] = useDraft();

  const unlike = reading.other_panels;
  const others =
    unlike.length > 1 ? `${counted(unlike.length, "image")}, such as ${unlike[0]}, have` : `${unlike[0]} has`;

  function rename(index: number, typed: string | null) {
    const names = chosen.channels ?? reading.channels;
    const [old, name] = [reading.channels[index], typed?.replaceAll(",", " ")]; // Commas part the names on the command line.
    if (!name) return;
    const { nuclei, cell_channel: bodies, ...rest } = choices ?? reading.remembered;
    change({
      chosen: { ...chosen, channels: names.with(index, name), markers: null },
      choices: { ...rest, nuclei: nuclei === old ? name : nuclei, cell_channel: bodies === old ? name : bodies },
    });
  }

  return (
    <Card title={FIELDS.channels} note={`Type the stain or marker under each picture. These are of ${image}.`}>
      {unlike.length > 0 && (
        <Text size="xs" c="yellow.4">
          {others} other channels than these. To name those, go back and add each kind of image separately.
        </Text>
      )}
      <div className="start-channels">
        {reading.channels.map((name, index) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: a channel stays the same one when it is renamed.
          <figure key={index}>
            <img src={thumbnailUrl(reading, image, name)} alt={`Channel ${index + 1}`} loading="lazy" />
            <Typed
              aria-label={`Name of channel ${index + 1}`}
              placeholder={name}
              value={name}
              onCommit={(text) => rename(index, text)}
            />
            <figcaption title={reading.files[index]}>{image === reading.images[0] && reading.files[index]}</figcaption>
          </figure>
        ))}
      </div>
    </Card>
  );
}

function Additions({ reading }: { reading?: Reading }) {
  const [{ chosen }, change] = useDraft();
  const add = (more: Schemas["Chosen"]) => change({ chosen: { ...chosen, ...more } });
  const near = chosen.paths?.[0];
  return (
    <Card title="Optional">
      <FileField
        label={FIELDS.samples}
        description="What is in each well or image, as CSV or Excel: a row for each, or laid out like the plate."
        kinds={["table"]}
        near={near}
        value={chosen.samples}
        onChange={(samples) => add({ samples })}
      />
      <FileField
        label={FIELDS.markers}
        description="The channels' names in order, if there are many."
        kinds={["table"]}
        near={near}
        value={chosen.markers}
        onChange={(markers) => add({ markers, channels: null })}
      />
      <FileField
        label={FIELDS.mask}
        description="Cells that another tool has outlined: a file, or a folder of files named like the images."
        kinds={["image", "folder"]}
        near={near}
        value={chosen.mask}
        onChange={(mask) => add({ mask })}
      />
      <Typed
        label={FIELDS["pixel-size"]}
        description="In µm, if the files do not say. Without it, sizes are in pixels."
        type="number"
        step="any"
        placeholder={reading?.pixel_size?.toPrecision(4) ?? "Unknown"}
        value={chosen.pixel_size?.toString()}
        onCommit={(text) => add({ pixel_size: text ? Number(text) : null })}
      />
      {near && (
        <Typed
          label={FIELDS.pattern}
          description="Only if wells or channels were misread: a regular expression with the groups well, site and channel."
          placeholder="(?P<well>[A-P]\d+)_(?P<channel>\w+)"
          value={chosen.pattern}
          onCommit={(pattern) => add({ pattern })}
        />
      )}
      {chosen.channels && !reading && (
        <Button variant="default" onClick={() => add({ channels: null })}>
          Forget the typed channel names
        </Button>
      )}
    </Card>
  );
}
