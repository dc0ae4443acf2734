import "./channels.css";
import { Group, SegmentedControl, Text, TextInput, UnstyledButton } from "@mantine/core";
import { Search } from "lucide-react";
import { useState } from "react";
import { useColumns, useImage } from "../api/study";
import { counted, formatValue } from "../shared/format";
import { Lead } from "../shared/Lead";
import { useChannels, useContrasts } from "../state/channels";
import { type Blending, setView, useView } from "../state/view";
import { ChannelCard } from "./ChannelCard";
import { SavedGroups, SaveGroup } from "./ChannelGroups";

const BLENDINGS: { value: Blending; label: string }[] = [
  { value: "additive", label: "Additive" },
  { value: "alpha", label: "Alpha" },
  { value: "multiply", label: "Multiply" },
];

export default function ChannelsPanel() {
  const image = useImage().data;
  return (
    image &&
    (image.channels.length > 0 ? <Channels names={image.channels} pixelSize={image.pixel_size} /> : <Markers />)
  );
}

function Channels({ names, pixelSize }: { names: string[]; pixelSize: number | null }) {
  const { channels, setChannel } = useChannels();
  const contrasts = useContrasts(channels);
  const blending = useView((view) => view.blending);
  const others = names.filter((name) => !channels.some((channel) => channel.name === name));
  return (
    <>
      <Lead px="sm" pb={6}>
        {channels.filter(({ visible }) => visible).length} of {counted(names.length, "channel")} shown
        {pixelSize !== null && `, at ${formatValue(pixelSize)} µm/px`}.
      </Lead>
      <Group gap={6} px="sm" pb="xs" wrap="nowrap">
        <SegmentedControl
          aria-label="Blending"
          flex={1}
          data={BLENDINGS}
          value={blending}
          onChange={(to) => setView({ blending: to as Blending })}
        />
        <SaveGroup channels={channels} />
      </Group>
      <SavedGroups />
      <ul className="channel-cards">
        {channels.map((channel, index) => (
          <ChannelCard
            key={channel.name}
            channel={channel}
            contrast={contrasts[index]}
            onChange={(change) => setChannel(channel.name, change)}
          />
        ))}
      </ul>
      {others.length > 0 && <NameList title="Add a channel" names={others} onChoose={(name) => setChannel(name, {})} />}
    </>
  );
}

/** With no image, a marker colours the points instead. */
function Markers() {
  const chosen = useView(({ colouring }) => (colouring.by === "feature" ? colouring.column : undefined));
  const markers = useColumns()?.markers;
  const colourBy = (column: string) =>
    setView({ colouring: column === chosen ? { by: "selection" } : { by: "feature", column }, cellsShown: true });
  if (!markers) return null;
  return (
    <>
      <Lead px="sm">The cells have {counted(markers.length, "marker")}, and no image.</Lead>
      <NameList title="Colour the cells by a marker" names={markers} chosen={chosen} onChoose={colourBy} />
    </>
  );
}

interface NameListProps {
  title: string;
  names: string[];
  chosen?: string;
  onChoose: (name: string) => void;
}

const SEARCHED_FROM = 12;

function NameList({ title, names, chosen, onChoose }: NameListProps) {
  const [typed, setTyped] = useState("");
  const searching = names.length >= SEARCHED_FROM || typed !== "";
  const found = names.filter((name) => name.toLowerCase().includes(typed.trim().toLowerCase()));
  function choose(name: string | undefined) {
    if (name) onChoose(name);
    setTyped("");
  }
  return (
    <div className="channel-list">
      {searching ? (
        <TextInput
          className="channel-list-head"
          aria-label={title}
          placeholder={title}
          leftSection={<Search />}
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
          onKeyDown={(event) => event.key === "Enter" && choose(found[0])}
        />
      ) : (
        <Text className="channel-list-head" size="xs" c="dimmed">
          {title}
        </Text>
      )}
      {found.map((name) => (
        <UnstyledButton key={name} title={name} aria-pressed={name === chosen} onClick={() => choose(name)}>
          {name}
        </UnstyledButton>
      ))}
    </div>
  );
}
