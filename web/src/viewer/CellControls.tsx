import { Input, Popover, SegmentedControl, Select, Slider, Stack, Switch } from "@mantine/core";
import { SlidersHorizontal } from "lucide-react";
import { memo, useMemo } from "react";
import { useColumns } from "../api/study";
import { bare } from "../shared/format";
import { IconButton } from "../shared/IconButton";
import { ScopeSwitch } from "../shared/ScopeSwitch";
import { type Colouring, setView, useView, type View } from "../state/view";
import { TREE_LABELLING, VIEWER } from "./useCells";

const MOST_LISTED = 200;

const titled = (values: string[]) =>
  values.map((value) => ({ value, label: value[0]?.toUpperCase() + value.slice(1) }));

const keyOf = (colouring: Colouring) =>
  JSON.stringify({ by: colouring.by, column: "column" in colouring ? colouring.column : undefined });

const option = (label: string, colouring: Colouring) => ({ label, value: keyOf(colouring) });

function ColourBy() {
  const columns = useColumns();
  const colouring = useView((view) => view.colouring);
  const options = useMemo(() => {
    const labellings = columns?.labellings.filter((column) => column !== TREE_LABELLING) ?? [];
    return [
      option("Selection", { by: "selection" }),
      option("Subset", { by: "subset" }),
      ...(colouring.by === "prediction" ? [option("Prediction", colouring)] : []),
      { group: "Classes", items: labellings.map((column) => option(bare(column), { by: "class", column })) },
      { group: "Features", items: columns?.features.map((column) => option(column, { by: "feature", column })) ?? [] },
    ];
  }, [columns, colouring]);
  const ofTree = colouring.by === "class" && colouring.column === TREE_LABELLING;
  return (
    <Select
      aria-label="Colour cells by"
      leftSection="by"
      searchable
      flex="0 1 170px"
      miw={90}
      comboboxProps={{ width: 300, position: "bottom-start" }}
      maxDropdownHeight={400}
      limit={MOST_LISTED}
      data={options}
      value={keyOf(ofTree ? { by: "subset" } : colouring)}
      onFocus={(event) => event.target.select()}
      onChange={(chosen) =>
        chosen && chosen !== keyOf(colouring) && setView({ colouring: JSON.parse(chosen), cellsShown: true })
      }
    />
  );
}

function Options({ compartments }: { compartments: string[] }) {
  const { rest, cellOpacity, compartment, regionsShown } = useView();
  return (
    <Stack gap="sm" w={230}>
      <Input.Wrapper label="Show" size="xs" className="viewer-option">
        <ScopeSwitch id={VIEWER} />
      </Input.Wrapper>
      <Input.Wrapper label="The rest" size="xs" className="viewer-option">
        <SegmentedControl
          data={titled(compartments.length > 0 ? ["grey", "dimmed", "hidden"] : ["grey", "hidden"])}
          value={rest}
          onChange={(chosen) => setView({ rest: chosen as View["rest"] })}
        />
      </Input.Wrapper>
      {compartments.length > 1 && (
        <Input.Wrapper label="Mask" size="xs" className="viewer-option">
          <SegmentedControl
            data={titled(compartments)}
            value={compartment}
            onChange={(to) => setView({ compartment: to })}
          />
        </Input.Wrapper>
      )}
      <Input.Wrapper label="Opacity" size="xs">
        <Slider
          thumbLabel="Opacity of cells"
          size="sm"
          label={null}
          value={100 * cellOpacity}
          onChange={(percent) => setView({ cellOpacity: percent / 100 })}
        />
      </Input.Wrapper>
      <Switch
        label="Outlines of regions"
        checked={regionsShown}
        onChange={() => setView({ regionsShown: !regionsShown })}
      />
    </Stack>
  );
}

/** How cells are drawn, and what colours them. It lists thousands of features, so a new scene does not render it. */
export const CellControls = memo(function CellControls({ compartments }: { compartments: string[] }) {
  const drawn = useView((view) => (view.cellsShown ? view.cells : "off"));
  const points = [
    { value: "off", label: "Off" },
    { value: drawn === "fill" ? "fill" : "outline", label: "Points" },
  ];
  return (
    <>
      <span className="viewer-label">Cells</span>
      <SegmentedControl
        aria-label="Cells"
        flex="none"
        data={compartments.length > 0 ? titled(["off", "outline", "fill"]) : points}
        value={drawn}
        onChange={(to) =>
          setView(to === "off" ? { cellsShown: false } : { cellsShown: true, cells: to as View["cells"] })
        }
      />
      <ColourBy />
      <Popover position="bottom">
        <Popover.Target>
          <IconButton icon={SlidersHorizontal} label="Which cells, and how" />
        </Popover.Target>
        <Popover.Dropdown>
          <Options compartments={compartments} />
        </Popover.Dropdown>
      </Popover>
    </>
  );
});
