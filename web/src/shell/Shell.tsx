import { useEffect } from "react";
import { useNodes, useStudy } from "../api/study";
import { LabellingWatch } from "../labellings/LabellingWatch";
import { activate } from "../state/selection";
import { getView, ROOT, START, setView } from "../state/view";
import { Viewer } from "../viewer/Viewer";
import { Docks } from "./Docks";
import { StatusBar } from "./StatusBar";
import { TopBar } from "./TopBar";

export function Shell() {
  return (
    <div className="shell">
      <TopBar />
      <Docks>
        <Viewer />
      </Docks>
      <StatusBar />
      <ActiveNodeWatch />
      <PlateWatch />
      <LabellingWatch />
    </div>
  );
}

/** The active node may be deleted or undone, here or in another browser. */
function ActiveNodeWatch() {
  const { data, isPlaceholderData } = useNodes();
  useEffect(() => {
    if (data && !isPlaceholderData && !data.nodes.some(({ id }) => id === getView().node)) activate(ROOT);
  }, [data, isPlaceholderData]);
  return null;
}

/** A study of plates opens on its plate browser, unless the address names other panels. */
function PlateWatch() {
  const plated = useStudy()?.images.some(({ well }) => well);
  useEffect(() => {
    if (plated && getView().panels === START.panels) setView({ panels: ["plates", "screen"] });
  }, [plated]);
  return null;
}
