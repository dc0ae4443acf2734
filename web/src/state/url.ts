/** The view lives after the `#` of the URL, as JSON, so it is never sent to the server. */

import { reportError } from "../api/queries";
import { getView, START, setView, useView, type View } from "./view";

/** Browsers ignore a page that rewrites its address many times a second. */
const WRITE_MS = 300;

/** The address that restores the present view. */
export function viewUrl(): string {
  const changed = Object.entries(getView()).filter(([key, value]) => value !== START[key as keyof View]);
  const url = new URL(location.href);
  url.hash = changed.length ? encodeURIComponent(JSON.stringify(Object.fromEntries(changed))) : "";
  return url.href;
}

/** A link may come from another release, in which a part of the view had another form. */
const isLike = (usual: unknown, value: unknown) => usual === null || usual?.constructor === value?.constructor;

/** The part after the `#` that was last read or written. Another one is a new link, which is not overwritten. */
let known = "";

function restore(): void {
  known = location.hash;
  try {
    const given = Object.entries(JSON.parse(decodeURIComponent(location.hash.slice(1)) || "{}"));
    setView({
      ...START,
      ...Object.fromEntries(given.filter(([key, value]) => isLike(START[key as keyof View], value))),
    });
    knownStep = startStep();
  } catch {
    reportError("The address is cut short or damaged, so its view could not be restored.");
  }
}

/** The first start's steps are pages, so the browser's Back button goes to the one before. */
const startStep = () => (getView().settings.start as { step?: string } | undefined)?.step;
let knownStep: string | undefined;

export function keepViewInUrl(): void {
  restore();
  window.addEventListener("hashchange", restore);
  let waiting = false;
  useView.subscribe(() => {
    if (waiting) return;
    waiting = true;
    document.head.ariaBusy = "true";
    setTimeout(() => {
      waiting = false;
      document.head.ariaBusy = null;
      if (location.hash !== known) return;
      history[startStep() && startStep() !== knownStep ? "pushState" : "replaceState"](null, "", viewUrl());
      [known, knownStep] = [location.hash, startStep()];
    }, WRITE_MS);
  });
}
