import { useEffect } from "react";
import { useImage, useNodes, useStudy } from "../api/study";
import { LabellingWatch } from "../labellings/LabellingWatch";
import { useProfiled } from "../profiles/profiled";
import { activate } from "../state/selection";
import { getView, ROOT, START, setView } from "../state/view";
import { Viewer } from "../viewer/Viewer";
import { Docks } from "./Docks";
import { StatusBar } from "./StatusBar";
import { OfferToGoOn } from "./StudySheet";
import { TopBar } from "./TopBar";

export function Shell() {
  return (
    <div className="shell">
      <div>
        <TopBar />
        <OfferToGoOn />
      </div>
      <Docks>
        <Viewer />
      </Docks>
      <StatusBar />
      <ActiveNodeWatch />
      <PlateWatch />
      <StainWatch />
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

/** An image with a virtual stain opens on the comparison, with no outlines in the way. */
function StainWatch() {
  const stained = Boolean(useImage().data?.attached_channels.length);
  useEffect(() => {
    if (stained && getView().panels === START.panels) setView({ panels: ["stains"], cellsShown: false });
  }, [stained]);
  return null;
}

/** A study of plates opens on its profiles or else its plate browser, unless the address names other panels. */
function PlateWatch() {
  const plated = useStudy()?.has_wells;
  const { data: profiled, isPending } = useProfiled(plated === true);
  useEffect(() => {
    if (!plated || isPending || getView().panels !== START.panels) return;
    setView({ panels: profiled ? ["channels", "profiles"] : ["plates", "screen"] });
  }, [plated, profiled, isPending]);
  return null;
}
