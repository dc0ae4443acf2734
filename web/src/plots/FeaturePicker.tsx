import { Button, MultiSelect, Popover, Stack } from "@mantine/core";
import { ListPlus } from "lucide-react";
import { IconButton } from "../shared/IconButton";
import { useFeatures } from "./features";

interface Props {
  chosen: string[];
  /** Null goes back to the plot's own choice. */
  onChange: (features: string[] | null) => void;
  reset: string;
  most?: number;
}

export function FeaturePicker({ chosen, onChange, reset, most = 200 }: Props) {
  const { choices } = useFeatures();
  return (
    <Popover width={340} position="bottom-end" trapFocus>
      <Popover.Target>
        <IconButton icon={ListPlus} label="Choose features" />
      </Popover.Target>
      <Popover.Dropdown p="xs">
        <Stack gap="xs">
          <Button variant="default" onClick={() => onChange(null)}>
            {reset}
          </Button>
          <MultiSelect
            aria-label="Features"
            placeholder="Add a feature"
            data={choices}
            value={chosen}
            onChange={onChange}
            maxValues={most}
            limit={100}
            comboboxProps={{ withinPortal: false }}
            styles={{ input: { maxHeight: 220, overflowY: "auto" } }}
            data-autofocus
            searchable
            hidePickedOptions
          />
        </Stack>
      </Popover.Dropdown>
    </Popover>
  );
}
