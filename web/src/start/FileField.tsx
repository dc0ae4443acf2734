import { Button, CloseButton, Group, Input, Modal } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { FolderOpen } from "lucide-react";
import { type Entry, FilePicker, useBrowsing } from "./FilePicker";
import { fileName } from "./requests";

interface Props {
  label: string;
  description: string;
  kinds: Entry["kind"][];
  /** A path in or at which the picker opens. */
  near?: string;
  value?: string | null;
  onChange: (path: string | null) => void;
}

/** An optional file or folder on the server's computer. */
export function FileField({ label, description, value, onChange, ...rest }: Props) {
  const [opened, { open, close }] = useDisclosure();
  function pick(path: string) {
    close();
    onChange(path);
  }
  return (
    <Input.Wrapper size="xs" label={label} labelElement="div" description={description}>
      {value ? (
        <div className="start-chosen" title={value}>
          <span>{fileName(value)}</span>
          <CloseButton size="sm" aria-label={`Remove: ${label}`} onClick={() => onChange(null)} />
        </div>
      ) : (
        <Button variant="default" mt={6} leftSection={<FolderOpen />} aria-label={`Choose: ${label}`} onClick={open}>
          Choose…
        </Button>
      )}
      <Modal opened={opened} onClose={close} title={label} size={820} centered>
        <Dialog {...rest} onPick={pick} />
      </Modal>
    </Input.Wrapper>
  );
}

function Dialog({ kinds, near, onPick }: Pick<Props, "kinds" | "near"> & { onPick: (path: string) => void }) {
  const browsing = useBrowsing(near);
  const { here } = browsing;
  return (
    <>
      <div className="picker-dialog">
        <FilePicker browsing={browsing} kinds={kinds} onPick={({ path }) => onPick(path)} />
      </div>
      {kinds.includes("folder") && (
        <Group justify="end" mt="sm">
          <Button disabled={!here} onClick={() => here && onPick(here.path)}>
            Use this folder
          </Button>
        </Group>
      )}
    </>
  );
}
