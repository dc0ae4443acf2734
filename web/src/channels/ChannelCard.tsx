import {
  Button,
  ColorPicker,
  ColorSwatch,
  Group,
  Input,
  NumberInput,
  Popover,
  Slider,
  Stack,
  Text,
  UnstyledButton,
} from "@mantine/core";
import { Eye, EyeOff, X } from "lucide-react";
import type { Schemas } from "../api/client";
import { formatValue } from "../shared/format";
import { IconButton } from "../shared/IconButton";
import { CHANNEL_COLOURS } from "../shared/palettes";
import type { Channel } from "../state/view";
import { RangeEditor } from "./RangeEditor";

interface Props {
  channel: Channel;
  contrast: Schemas["Contrast"] | undefined;
  /** Null takes the channel off the list. */
  onChange: (change: Partial<Channel> | null) => void;
}

export function ChannelCard({ channel, contrast, onChange }: Props) {
  const { name, colour, visible } = channel;
  const range = channel.range ?? contrast?.range;
  return (
    <li className="channel-card" data-off={!visible || undefined} aria-label={name}>
      <Group gap={2} wrap="nowrap">
        <Popover position="right-start" offset={56}>
          <Popover.Target>
            <UnstyledButton className="channel-name" aria-label={`Colour, range and opacity of ${name}`}>
              <ColorSwatch color={colour} size={13} radius={3} withShadow={false} flex="none" />
              <Text inherit fw={500} truncate title={name}>
                {name}
              </Text>
              <Text size="11px" c="dimmed" ml="auto" flex="none">
                {range?.map(formatValue).join(" – ")}
              </Text>
            </UnstyledButton>
          </Popover.Target>
          <Popover.Dropdown>
            {range && <Details channel={channel} range={range} onChange={onChange} />}
          </Popover.Dropdown>
        </Popover>
        <IconButton
          size="sm"
          icon={visible ? Eye : EyeOff}
          label={`${visible ? "Hide" : "Show"} ${name}`}
          onClick={() => onChange({ visible: !visible })}
        />
        <IconButton size="sm" icon={X} label={`Remove ${name}`} onClick={() => onChange(null)} />
      </Group>
      {contrast && range && (
        <RangeEditor {...{ name, contrast, range, colour }} onChange={(to) => onChange({ range: to })} />
      )}
    </li>
  );
}

function Details({ channel, range: [low, high], onChange }: Omit<Props, "contrast"> & { range: [number, number] }) {
  const typed = (toRange: (value: number) => [number, number]) => (value: number | string) => {
    if (typeof value === "number") onChange({ range: toRange(value) });
  };
  const rounded = (value: number) => Number(value.toPrecision(6));
  return (
    <Stack gap="sm" w={220}>
      <ColorPicker
        fullWidth
        size="sm"
        swatches={CHANNEL_COLOURS}
        swatchesPerRow={CHANNEL_COLOURS.length}
        value={channel.colour}
        onChange={(colour) => onChange({ colour })}
      />
      <Group gap={6} align="end" grow>
        <NumberInput label="Black" hideControls value={rounded(low)} onChange={typed((value) => [value, high])} />
        <NumberInput label="Full" hideControls value={rounded(high)} onChange={typed((value) => [low, value])} />
        <Button variant="default" px={0} disabled={!channel.range} onClick={() => onChange({ range: null })}>
          Auto
        </Button>
      </Group>
      <Input.Wrapper label="Opacity" size="xs">
        <Slider
          thumbLabel="Opacity"
          size="sm"
          label={null}
          value={100 * channel.opacity}
          onChange={(percent) => onChange({ opacity: percent / 100 })}
        />
      </Input.Wrapper>
    </Stack>
  );
}
