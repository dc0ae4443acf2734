import { Badge, Divider, Group, Tooltip, UnstyledButton } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import { Fragment } from "react";
import { useStudy } from "../api/study";
import { HistoryButtons } from "../history/HistoryButtons";
import { useView } from "../state/view";
import { ImagePicker } from "./ImagePicker";
import logo from "./logo.svg";
import { PANELS, togglePanel } from "./panels";
import { ShortcutSheet } from "./ShortcutSheet";
import { StudySheet } from "./StudySheet";

export function TopBar() {
  const study = useStudy();
  const open = useView((view) => view.panels);
  useDocumentTitle(study ? `${study.name} – Phenolens` : "Phenolens");
  return (
    <header className="top-bar">
      <img src={logo} alt="Phenolens" width={22} height={22} />
      <StudySheet />
      {study?.simulated && (
        <Badge size="xs" variant="outline" color="yellow" flex="none">
          Simulated
        </Badge>
      )}
      <ImagePicker />
      <nav aria-label="Panels" className="panel-buttons">
        {PANELS.map(({ id, title, icon: Icon, startsGroup }, index) => (
          <Fragment key={id}>
            {startsGroup && <Divider orientation="vertical" mx={2} my={4} />}
            <Tooltip label={`Key ${index + 1}`} disabled={index >= 9}>
              <UnstyledButton className="panel-button" aria-pressed={open.includes(id)} onClick={() => togglePanel(id)}>
                <Icon />
                {title}
              </UnstyledButton>
            </Tooltip>
          </Fragment>
        ))}
      </nav>
      <Group gap={2} wrap="nowrap">
        <HistoryButtons />
        <ShortcutSheet />
      </Group>
    </header>
  );
}
