/** The first view comes first: what is large and not in it waits until it is drawn. */

import { create } from "zustand";

export const useOpened = create(() => false);

/** Call when the viewer has drawn its first image and cells, or never will. */
export const finishOpening = () => useOpened.setState(true, true);
