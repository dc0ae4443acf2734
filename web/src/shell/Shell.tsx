import { useEffect } from "react";
import { useNodes } from "../api/study";
import { LabellingWatch } from "../labellings/LabellingWatch";
import { activate } from "../state/selection";
import { getView, ROOT } from "../state/view";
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
