import { api, body } from "../api/client";
import { reportError } from "../api/queries";
import { type Cell, getView, setView } from "./view";

/** How many screen pixels wide a typical cell is, at least, after a flight. */
const CELL_WIDTH = 48;

export function showImage(image: string): void {
  setView({ image, camera: null, focus: null });
}

/** Bring a cell to the middle of the viewer, in whichever image it lies, and mark it. */
export async function flyTo({ image, label }: Cell): Promise<void> {
  const focus = { image, label };
  setView({ focus });
  try {
    const [{ x, y }, { diameter }] = await Promise.all([
      body(api.GET("/api/overlay/cell", { params: { query: focus } })),
      body(api.GET("/api/overlay/layout", { params: { query: { image } } })),
    ]);
    const now = getView();
    const zoom = Math.max(Math.log2(CELL_WIDTH / diameter), (now.image === image && now.camera?.zoom) || -Infinity);
    if (now.focus === focus) setView({ image, camera: { x, y, zoom } });
  } catch (error) {
    reportError(error);
  }
}
