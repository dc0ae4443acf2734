import { Button, CloseButton, Group, Popover, Stack, Text, TextInput } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { Bookmark } from "lucide-react";
import { useState } from "react";
import { api, type Schemas } from "../api/client";
import { edit, useServer } from "../api/queries";
import { IconButton } from "../shared/IconButton";
import { type Channel, getView, setView } from "../state/view";

type ChannelGroup = Schemas["ChannelGroup"];

const save = (group: ChannelGroup) => edit(api.POST("/api/channel-groups", { body: group }));

function show({ channels, blending = "additive" }: ChannelGroup): void {
  setView({ channels: channels.map((channel) => ({ range: null, opacity: 1, visible: true, ...channel })), blending });
}

/** The saved groups, one click each. */
export function SavedGroups() {
  const groups = useServer(["channel groups"], () => api.GET("/api/channel-groups")).data;
  if (!groups?.length) return null;
  return (
    <Group gap={4} px="sm" pb="xs">
      {groups.map((group) => (
        <Group key={group.name} gap={0} wrap="nowrap" maw="100%" bg="dark.5" bdrs="sm">
          <Button size="compact-xs" variant="subtle" color="gray" fw={500} onClick={() => show(group)}>
            {group.name}
          </Button>
          <CloseButton
            size="xs"
            aria-label={`Delete the group ${group.name}`}
            onClick={() => save({ ...group, channels: [] })}
          />
        </Group>
      ))}
    </Group>
  );
}

export function SaveGroup({ channels }: { channels: Channel[] }) {
  const [opened, { toggle, close }] = useDisclosure();
  const [name, setName] = useState("");
  async function submit() {
    if (!(await save({ name, channels, blending: getView().blending }))) return;
    setName("");
    close();
  }
  return (
    <Popover opened={opened} onDismiss={close} trapFocus>
      <Popover.Target>
        <IconButton icon={Bookmark} label="Save as a group" disabled={channels.length === 0} onClick={toggle} />
      </Popover.Target>
      <Popover.Dropdown>
        <form action={submit}>
          <Stack gap="xs" w={210}>
            <TextInput label="Name of the group" value={name} onChange={(event) => setName(event.target.value)} />
            <Text size="xs" c="dimmed">
              These channels, colours and ranges are kept in the study, for everyone.
            </Text>
            <Button type="submit" disabled={!name.trim()}>
              Save
            </Button>
          </Stack>
        </form>
      </Popover.Dropdown>
    </Popover>
  );
}
