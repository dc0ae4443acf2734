import { createTheme } from "@mantine/core";

const small = { defaultProps: { size: "xs" } };

export const theme = createTheme({
  fontFamily: "'Inter Variable', system-ui, sans-serif",
  primaryColor: "sky",
  primaryShade: 7,
  defaultRadius: "sm",
  cursorType: "pointer",
  colors: {
    dark: [
      "#e3e7ee",
      "#c0c7d2",
      "#98a1b0",
      "#737d8d",
      "#343b47",
      "#272d37",
      "#1e232b",
      "#161a20",
      "#101318",
      "#0a0c10",
    ],
    sky: ["#e6f5fd", "#cbe9f9", "#a3d8f4", "#7cc6ee", "#56b4e9", "#369fdb", "#1f8bcb", "#1379b8", "#0b669e", "#065281"],
  },
  components: {
    Button: small,
    Checkbox: small,
    MultiSelect: small,
    NativeSelect: small,
    NumberInput: small,
    SegmentedControl: small,
    Select: { defaultProps: { size: "xs", allowDeselect: false } },
    Switch: small,
    Textarea: small,
    TextInput: small,
    ActionIcon: { defaultProps: { variant: "subtle", color: "gray" } },
    Combobox: { defaultProps: { keepMounted: false } }, // A closed list may have hundreds of options.
    Menu: { defaultProps: { shadow: "md" } },
    Popover: { defaultProps: { shadow: "md" } },
    Tooltip: { defaultProps: { openDelay: 350, fz: "xs", color: "dark.5", c: "dark.0" } },
  },
});
