import { useEffect } from "react";
import { useImage, useNodes, useStudy } from "../api/study";
import { LabellingWatch } from "../labellings/LabellingWatch";
import { useProfiled } from "../profiles/profiled";
import { finishOpening, useOpened } from "../state/opening";
import { activate } from "../state/selection";
import { getView, ROOT, START, setView } from "../state/view";
import { Viewer } from "../viewer/Viewer";
import { Docks } from "./Docks";
import { StatusBar } from "./StatusBar";
import { OfferToGoOn } from "./StudySheet";
import { TopBar } from "./TopBar";

/** The rest of the page waits no longer than this for a viewer that is slow, or has failed. */
const OPENING_MS = 2500;

/** It is laid out `unseen` while the server starts, and has yet to say whether there is a study. */
export function Shell({ unseen }: { unseen: boolean }) {
  return (
    <div className="shell" style={unseen ? { visibility: "hidden" } : undefined}>
      <div>
        <TopBar />
        <OfferToGoOn />
      </div>
      <Docks>
        <Viewer />
      </Docks>
      <StatusBar />
      {!unseen && <OpeningWatch />}
      <ActiveNodeWatch />
      <PlateWatch />
      <StainWatch />
      <LabellingWatch />
    </div>
  );
}

function OpeningWatch() {
  useEffect(() => {
    const timer = setTimeout(finishOpening, OPENING_MS);
    return () => clearTimeout(timer);
  }, []);
  return useOpened() ? null : <div aria-busy hidden />;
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
