import { Group, Kbd, Modal, Text } from "@mantine/core";
import { useDisclosure, useHotkeys, useWindowEvent } from "@mantine/hooks";
import { Keyboard } from "lucide-react";
import { IconButton } from "../shared/IconButton";
import { GESTURES, SHORTCUTS } from "./shortcuts";

const MODIFIER = navigator.userAgent.includes("Mac") ? "⌘" : "Ctrl";

/** Binds the table of shortcuts, and lists it on `?`. */
export function ShortcutSheet() {
  const [opened, { toggle, close }] = useDisclosure();
  const bound = opened ? [] : SHORTCUTS;
  useHotkeys([
    ["shift+?", toggle],
    ["?", toggle],
    ...bound.map(({ keys, run }): [string, () => void] => [keys, () => run()]),
  ]);
  // Keys are ignored while an input has the focus, so one that was only clicked gives it up.
  useWindowEvent("click", ({ target }) => {
    const chose = target instanceof Element && target.closest("[role=option], [type=radio], [type=checkbox]");
    const focused = document.activeElement;
    if (chose && focused instanceof HTMLInputElement && !chose.matches(":focus-visible")) focused.blur();
  });
  return (
    <>
      <IconButton icon={Keyboard} label="Keys" shortcut="?" onClick={toggle} />
      <Modal opened={opened} onClose={close} title="Keys and gestures" size={780} centered>
        <div style={{ columns: 2, columnGap: 40 }}>
          {[...GESTURES, ...SHORTCUTS].map(({ keys, label }) => (
            <Group key={keys} justify="space-between" wrap="nowrap" py={3} style={{ breakInside: "avoid" }}>
              <Text size="sm">{label}</Text>
              <Kbd size="sm">{keys.replace("mod", MODIFIER).replace("shift", "Shift")}</Kbd>
            </Group>
          ))}
        </div>
      </Modal>
    </>
  );
}
