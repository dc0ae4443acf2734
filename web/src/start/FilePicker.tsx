import { Checkbox, Text, TextInput, UnstyledButton } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { ChevronRight, File, Folder, HardDrive, Image, Microscope, Pencil, Search, Sheet } from "lucide-react";
import { Fragment, useState } from "react";
import { api, type Schemas } from "../api/client";
import { counted, formatCount } from "../shared/format";
import { IconButton } from "../shared/IconButton";
import { Notice } from "../shared/Notice";
import { Refusal, Typed } from "./parts";
import { useAnswer, useSurroundings } from "./requests";
import "./picker.css";

export type Entry = Schemas["Entry"];

const ICONS = { study: Microscope, folder: Folder, table: Sheet, image: Image, other: File };
const LAST_CRUMBS = 4;

/** The folder on show, on the server's computer. */
export function useBrowsing(first: string | undefined) {
  const nearest = useSurroundings()?.places[0]?.path;
  const [opened, setOpened] = useState(first);
  const [search, setSearch] = useState("");
  const [typed] = useDebouncedValue(search, 200);
  const query = { path: opened ?? nearest ?? "", containing: search && typed };
  const answer = useAnswer(["folder", query], () => api.GET("/api/start/folder", { params: { query } }), !!query.path);
  function open(folder: string) {
    setOpened(folder);
    setSearch("");
  }
  const here = answer.isPlaceholderData ? undefined : answer.data?.trail.at(-1);
  return { path: query.path, here, answer, open, search, setSearch };
}

interface Props {
  browsing: ReturnType<typeof useBrowsing>;
  /** What a click picks. A click on a folder opens it. */
  kinds: Entry["kind"][];
  onPick: (entry: Entry) => void;
  /** Gives the rows boxes to tick. */
  ticked?: string[];
}

export function FilePicker({ browsing, kinds, onPick, ticked }: Props) {
  const { path, answer, open, search, setSearch } = browsing;
  const places = useSurroundings()?.places ?? [];
  const [typing, setTyping] = useState(false);
  const listing = answer.data;
  return (
    <div className="picker" aria-busy={answer.isFetching}>
      <nav aria-label="Places">
        {places.map((place) => (
          <UnstyledButton key={place.path} title={place.path} onClick={() => open(place.path)}>
            <HardDrive />
            <span>{place.name}</span>
          </UnstyledButton>
        ))}
      </nav>
      <header>
        {typing || answer.error ? (
          <div onBlurCapture={() => setTimeout(setTyping, 0, false)}>
            <Typed
              aria-label="Folder"
              flex={1}
              autoFocus
              value={path}
              onFocus={({ target }) => target.select()}
              onCommit={(text) => text && open(text)}
            />
          </div>
        ) : (
          <div>
            {listing?.trail.slice(-LAST_CRUMBS).map((folder, index) => (
              <Fragment key={folder.path}>
                {index > 0 && <ChevronRight />}
                <UnstyledButton className="crumb" title={folder.path} onClick={() => open(folder.path)}>
                  {folder.name}
                </UnstyledButton>
              </Fragment>
            ))}
            <IconButton icon={Pencil} label="Type or paste a path" onClick={() => setTyping(true)} />
          </div>
        )}
        <TextInput
          aria-label="Filter by name"
          placeholder="Filter by name"
          w={160}
          leftSection={<Search />}
          value={search}
          onChange={({ target }) => setSearch(target.value)}
        />
      </header>
      <ul key={path} aria-label="Files">
        {answer.error && <Refusal title="This folder cannot be shown" reason={answer.error.message} />}
        {listing?.entries.length === 0 && <Notice>{search ? "No name holds that." : "This folder is empty."}</Notice>}
        {listing?.entries.map((entry) => {
          const [Icon, wanted, folder] = [ICONS[entry.kind], kinds.includes(entry.kind), entry.kind === "folder"];
          return (
            <li key={entry.path} data-kind={entry.kind}>
              {ticked && (
                <Checkbox
                  aria-label={`Choose ${entry.name}`}
                  style={{ visibility: wanted && entry.kind !== "study" ? undefined : "hidden" }}
                  checked={ticked.includes(entry.path)}
                  onChange={() => onPick(entry)}
                />
              )}
              <UnstyledButton disabled={!wanted && !folder} onClick={() => (folder ? open(entry.path) : onPick(entry))}>
                <Icon />
                <span>{entry.name}</span>
                {entry.kind === "study" && <small>{wanted ? "Open this study" : "A study"}</small>}
                {folder && <ChevronRight />}
              </UnstyledButton>
            </li>
          );
        })}
      </ul>
      <Text component="footer" size="xs" c="dimmed">
        {listing &&
          (listing.images ? `${counted(listing.images, "image file")} here.` : "No image files directly here.")}
        {Boolean(listing?.unlisted) &&
          ` ${formatCount(listing?.unlisted ?? 0)} names are not listed; filter to find one.`}
      </Text>
    </div>
  );
}
