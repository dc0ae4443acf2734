import { Button, CloseButton } from "@mantine/core";
import { Fragment, type ReactNode, Suspense } from "react";
import { ErrorBoundary, type FallbackProps } from "react-error-boundary";
import { Group, Panel, Separator } from "react-resizable-panels";
import { useCounts } from "../api/study";
import { NoCells } from "../shared/NoCells";
import { Notice } from "../shared/Notice";
import { useView } from "../state/view";
import { type Dock, PANELS, type PanelEntry, togglePanel } from "./panels";

/** The open panels, around whatever is in the middle. */
export function Docks({ children }: { children: ReactNode }) {
  const open = useView((view) => view.panels);
  const inDock = (dock: Dock) => PANELS.filter((panel) => panel.dock === dock && open.includes(panel.id));
  const [left, right, bottom] = [inDock("left"), inDock("right"), inDock("bottom")];
  const fixed = { groupResizeBehavior: "preserve-pixel-size" } as const;
  return (
    <Group>
      {left.length > 0 && (
        <>
          <Panel id="left" defaultSize={280} minSize={240} {...fixed}>
            <Stacked panels={left} orientation="vertical" />
          </Panel>
          <Separator className="divider" />
        </>
      )}
      <Panel id="middle" minSize={320}>
        <Group orientation="vertical">
          <Panel id="image" minSize={160}>
            <Guarded>{children}</Guarded>
          </Panel>
          {bottom.length > 0 && (
            <>
              <Separator className="divider" />
              <Panel id="bottom" defaultSize="40%" minSize={160}>
                <Stacked panels={bottom} orientation="horizontal" />
              </Panel>
            </>
          )}
        </Group>
      </Panel>
      {right.length > 0 && (
        <>
          <Separator className="divider" />
          <Panel id="right" defaultSize="29%" minSize={300} {...fixed}>
            <Stacked panels={right} orientation="vertical" />
          </Panel>
        </>
      )}
    </Group>
  );
}

function Stacked({ panels, orientation }: { panels: PanelEntry[]; orientation: "horizontal" | "vertical" }) {
  const empty = useCounts()?.total === 0;
  return (
    <Group orientation={orientation}>
      {panels.map(({ id, title, icon: Icon, component: Content, needsCells }, index) => (
        <Fragment key={id}>
          {index > 0 && <Separator className="divider" />}
          <Panel id={`panel-${id}`} minSize={120}>
            <section className="panel" aria-label={title}>
              <header className="panel-title">
                <Icon />
                {title}
                <CloseButton size="sm" ml="auto" aria-label={`Close ${title}`} onClick={() => togglePanel(id)} />
              </header>
              <div className="panel-body">
                <Guarded>
                  {needsCells && empty ? (
                    <Notice>
                      <NoCells />
                    </Notice>
                  ) : (
                    <Content />
                  )}
                </Guarded>
              </div>
            </section>
          </Panel>
        </Fragment>
      ))}
    </Group>
  );
}

/** A fault in one panel leaves the others working. */
export function Guarded({ children }: { children: ReactNode }) {
  return (
    <ErrorBoundary FallbackComponent={Failure}>
      <Suspense fallback={<div aria-busy />}>{children}</Suspense>
    </ErrorBoundary>
  );
}

function Failure({ error, resetErrorBoundary }: FallbackProps) {
  return <Notice action={<Button onClick={resetErrorBoundary}>Try again</Button>}>{String(error)}</Notice>;
}
