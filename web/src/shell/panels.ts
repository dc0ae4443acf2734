/** The table of panels. A line here gives a panel its button, its key and its place in the URL. */

import * as icons from "lucide-react";
import { type ComponentType, lazy } from "react";
import { getView, setView } from "../state/view";

export type Dock = "left" | "right" | "bottom";

export interface PanelEntry {
  id: string;
  title: string;
  icon: icons.LucideIcon;
  dock: Dock;
  component: ComponentType;
  /** The top bar draws a line before its button. */
  startsGroup?: true;
  /** Until the study has cells, the panel only says how to get them. */
  needsCells?: true;
}

export const PANELS: PanelEntry[] = [
  {
    id: "channels",
    title: "Channels",
    icon: icons.Layers,
    dock: "left",
    component: lazy(() => import("../channels/ChannelsPanel")),
  },
  { id: "tree", title: "Tree", icon: icons.ListTree, dock: "left", component: lazy(() => import("../tree/TreePanel")) },
  {
    id: "table",
    needsCells: true,
    title: "Table",
    icon: icons.Table2,
    dock: "bottom",
    component: lazy(() => import("../table/TablePanel")),
  },
  {
    id: "profile",
    needsCells: true,
    title: "Profile",
    icon: icons.ChartCandlestick,
    dock: "right",
    component: lazy(() => import("../card/CardPanel")),
  },
  {
    id: "ridges",
    startsGroup: true,
    needsCells: true,
    title: "Ridges",
    icon: icons.ChartArea,
    dock: "right",
    component: lazy(() => import("../ridges/RidgePanel")),
  },
  {
    id: "gating",
    needsCells: true,
    title: "Gating",
    icon: icons.SlidersHorizontal,
    dock: "bottom",
    component: lazy(() => import("../gating/GatingPanel")),
  },
  {
    id: "scatter",
    needsCells: true,
    title: "Scatter",
    icon: icons.ChartScatter,
    dock: "right",
    component: lazy(() => import("../scatter/ScatterPanel")),
  },
  {
    id: "projection",
    needsCells: true,
    title: "Projection",
    icon: icons.Orbit,
    dock: "right",
    component: lazy(() => import("../projection/ProjectionPanel")),
  },
  {
    id: "cluster",
    needsCells: true,
    startsGroup: true,
    title: "Cluster",
    icon: icons.Bubbles,
    dock: "right",
    component: lazy(() => import("../clusters/ClusterPanel")),
  },
  {
    id: "labellings",
    needsCells: true,
    title: "Labellings",
    icon: icons.Tags,
    dock: "right",
    component: lazy(() => import("../labellings/LabellingsPanel")),
  },
  {
    id: "label",
    needsCells: true,
    title: "Label",
    icon: icons.LayoutGrid,
    dock: "bottom",
    component: lazy(() => import("../label/LabelPanel")),
  },
  {
    id: "model",
    needsCells: true,
    title: "Model",
    icon: icons.BrainCircuit,
    dock: "right",
    component: lazy(() => import("../model/ModelPanel")),
  },
  {
    id: "spatial",
    needsCells: true,
    startsGroup: true,
    title: "Spatial",
    icon: icons.Waypoints,
    dock: "right",
    component: lazy(() => import("../spatial/SpatialPanel")),
  },
  {
    id: "plates",
    title: "Plates",
    icon: icons.Grip,
    dock: "right",
    component: lazy(() => import("../plates/PlatePanel")),
  },
  {
    id: "screen",
    needsCells: true,
    title: "Screen",
    icon: icons.FlaskConical,
    dock: "bottom",
    component: lazy(() => import("../screen/ScreenPanel")),
  },
  {
    id: "profiles",
    title: "Treatments",
    icon: icons.Pill,
    dock: "right",
    component: lazy(() => import("../profiles/ProfilesPanel")),
  },
  {
    id: "stains",
    title: "Stains",
    icon: icons.SquareSplitHorizontal,
    dock: "right",
    component: lazy(() => import("../stains/StainsPanel")),
  },
];

/** A dock that would get more panels than this closes its oldest. */
const capacity = (dock: Dock) => (dock === "bottom" && window.innerWidth < 1600 ? 1 : 2);

export function openPanel(id: string): void {
  const dockOf = (one: string) => PANELS.find((panel) => panel.id === one)?.dock;
  const dock = dockOf(id);
  if (!dock) return;
  setView((view) => {
    const panels = [...view.panels.filter((one) => one !== id), id];
    const closed = panels.filter((one) => dockOf(one) === dock).slice(0, -capacity(dock));
    return { panels: panels.filter((one) => !closed.includes(one)) };
  });
}

export function togglePanel(id: string): void {
  if (getView().panels.includes(id)) setView((view) => ({ panels: view.panels.filter((one) => one !== id) }));
  else openPanel(id);
}
