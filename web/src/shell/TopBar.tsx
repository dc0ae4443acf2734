import { Badge, Button, Group, Text, Tooltip } from "@mantine/core";
import { useDocumentTitle, useElementSize } from "@mantine/hooks";
import { useStudy } from "../api/study";
import { HistoryButtons } from "../history/HistoryButtons";
import { useView } from "../state/view";
import { ImagePicker } from "./ImagePicker";
import logo from "./logo.svg";
import { PANELS, togglePanel } from "./panels";
import { ShortcutSheet } from "./ShortcutSheet";

/** About how many pixels a panel's button takes with its name. Short of that, only open panels are named. */
const NAMED_WIDTH = 84;

export function TopBar() {
  const study = useStudy();
  const open = useView((view) => view.panels);
  const room = useElementSize();
  const allNamed = room.width >= NAMED_WIDTH * PANELS.length;
  useDocumentTitle(study ? `${study.name} – Phenolens` : "Phenolens");
  return (
    <header className="top-bar">
      <img src={logo} alt="Phenolens" width={22} height={22} />
      <Text size="sm" fw={600} maw={160} truncate>
        {study?.name}
      </Text>
      {study?.simulated && (
        <Badge size="xs" variant="outline" color="yellow" flex="none">
          Simulated
        </Badge>
      )}
      <ImagePicker />
      <Group component="nav" aria-label="Panels" ref={room.ref} gap={2} flex={1} miw={0} justify="center" wrap="nowrap">
        {PANELS.map(({ id, title, icon: Icon }, index) => (
          <Tooltip key={id} label={index < 9 ? `${title} (${index + 1})` : title}>
            <Button
              className="panel-button"
              aria-label={title}
              aria-pressed={open.includes(id)}
              variant={open.includes(id) ? "light" : "subtle"}
              color={open.includes(id) ? "sky" : "gray"}
              onClick={() => togglePanel(id)}
            >
              <Icon />
              {(allNamed || open.includes(id)) && <span className="panel-name">{title}</span>}
            </Button>
          </Tooltip>
        ))}
      </Group>
      <Group gap={2} wrap="nowrap">
        <HistoryButtons />
        <ShortcutSheet />
      </Group>
    </header>
  );
}
