/** From what the server says of each cell to its colour, in one table that masks and points share. */

import { CONTEXT, PLAIN, rgb, SELECTED } from "../shared/palettes";
import type { Show } from "../state/view";

/** How much a cell matters. REST is outside the viewer's scope, and PLAIN is inside it but has no colour. */
export const Role = { HIDDEN: 0, REST: 1, PLAIN: 2, COLOURED: 3, SELECTED: 4 };

export const ROLES_GLSL = `
${Object.entries(Role)
  .map(([name, value]) => `const int ${name} = ${value};`)
  .join("\n")}
int roleOf(vec4 paint) { return int(paint.a * 255.0 + 0.5); }`;

export const TABLE_WIDTH = 2048;

/** The bits of a cell's state, as `phenotyping/viewing/colouring.py` sets them. */
const SHOWN_BY: Record<Show, number> = { everything: 1, subset: 2, selection: 4 };

export interface Paint {
  /** Red, green, blue and role for objects that are not in the cell table, and then for each cell. */
  table: Uint8Array;
  count: number;
  selected: number;
  hasColour: boolean;
  /** Whether colours stand for classes or values, so that the selection has to be marked in another way. */
  hasLegend: boolean;
}

export interface Colours {
  /** For each cell, a position in `palette`, or beyond its end for none. */
  codes: Uint16Array;
  palette: string[];
}

interface Choices {
  show: Show;
  restHidden: boolean;
  /** That of the active subset, unless that is all cells. */
  subsetColour: string | undefined;
}

/** The four bytes of a table's entry, as one little-endian word. */
function entry(colour: string, role: number): number {
  const [red, green, blue] = rgb(colour);
  return red | (green << 8) | (blue << 16) | (role << 24);
}

export function paintCells(states: Uint8Array, colours: Colours | null, choices: Choices): Paint {
  const words = new Uint32Array(Math.ceil((states.length + 1) / TABLE_WIDTH) * TABLE_WIDTH);
  const anySelected = states.some((state) => state & SHOWN_BY.selection);
  const rest = entry(CONTEXT, choices.restHidden ? Role.HIDDEN : Role.REST);
  const plain = colours ? entry(CONTEXT, Role.PLAIN) : anySelected ? rest : entry(PLAIN, Role.PLAIN);
  const member = choices.subsetColour ? entry(choices.subsetColour, Role.COLOURED) : plain;
  const chosen = entry(SELECTED, Role.SELECTED);
  const usual = Uint32Array.from(colours?.palette ?? [], (colour) => entry(colour, Role.COLOURED));
  const marked = Uint32Array.from(colours?.palette ?? [], (colour) => entry(colour, Role.SELECTED));
  const shown = SHOWN_BY[choices.show] | SHOWN_BY.selection;
  let selected = 0;
  words[0] = states.length > 0 ? rest : plain;
  for (let cell = 0; cell < states.length; cell++) {
    const state = states[cell] ?? 0;
    const code = colours?.codes[cell] ?? 0;
    if (state & SHOWN_BY.selection) {
      words[cell + 1] = marked[code] ?? chosen;
      selected++;
    } else if (!(state & shown)) words[cell + 1] = rest;
    else if (colours) words[cell + 1] = usual[code] ?? plain;
    else words[cell + 1] = state & SHOWN_BY.subset ? member : plain;
  }
  const hasColour = Boolean(colours || anySelected || choices.subsetColour);
  return {
    table: new Uint8Array(words.buffer),
    count: states.length,
    selected,
    hasColour,
    hasLegend: colours !== null,
  };
}
