import { Popover, Text, TextInput } from "@mantine/core";
import { useDisclosure, useMediaQuery } from "@mantine/hooks";
import { type LucideIcon, Redo2, Undo2, UserRound } from "lucide-react";
import { AUTHOR_KEY } from "../api/client";
import { queryClient, useStatus } from "../api/queries";
import { useStudy } from "../api/study";
import { IconButton } from "../shared/IconButton";
import { reverse } from "./actions";

/** Undo and redo, which say what they would take back, and the name under which edits are kept. */
export function HistoryButtons() {
  return (
    <>
      <Reverse direction="undo" word="Undo" icon={Undo2} />
      <Reverse direction="redo" word="Redo" icon={Redo2} />
      <Author />
    </>
  );
}

function Reverse({ direction, word, icon }: { direction: "undo" | "redo"; word: string; icon: LucideIcon }) {
  const what = useStatus((status) => status[direction]);
  const roomy = useMediaQuery("(min-width: 1700px)");
  const label = what ? `${word} ${what}` : `Nothing to ${direction}`;
  return (
    <>
      {roomy && what && (
        <Text size="xs" c="dimmed" maw={200} ml={6} truncate>
          {label}
        </Text>
      )}
      <IconButton
        icon={icon}
        label={label}
        disabled={!what}
        bg={what ? undefined : "transparent"}
        onClick={() => reverse(direction)}
      />
    </>
  );
}

function Author() {
  const author = useStudy()?.author;
  const [opened, { toggle, close }] = useDisclosure();
  function sign(name: string) {
    if (name === author) return;
    localStorage.setItem(AUTHOR_KEY, name);
    for (const key of ["study", "status"]) queryClient.invalidateQueries({ queryKey: [key] });
  }
  return (
    <Popover opened={opened} onDismiss={close} position="bottom-end" trapFocus>
      <Popover.Target>
        <IconButton icon={UserRound} label={`Editing as ${author ?? ""}`} onClick={toggle} />
      </Popover.Target>
      <Popover.Dropdown p="sm" w={260}>
        <TextInput
          label="Your name"
          description="It is kept with your edits. Undo takes back only those made under this name."
          maxLength={100}
          defaultValue={author}
          onBlur={(event) => sign(event.target.value.trim())}
          onKeyDown={(event) => {
            if (event.key !== "Enter") return;
            event.currentTarget.blur();
            close();
          }}
        />
      </Popover.Dropdown>
    </Popover>
  );
}
