/** The session's directory, and what git says has changed in it. Both are read again as the agent works. */

import { ArrowLeft, File, Folder, RefreshCw, X } from "lucide-react";
import { type JSX, useEffect, useRef, useState } from "react";
import { useSession, useSessionPart } from "../state/context.ts";
import { useLoad } from "../state/loading.ts";
import { filesShown, reviewSince } from "../state/panels.ts";
import { FileSummary } from "../ui/FileSummary.tsx";
import { IconButton } from "../ui/IconButton.tsx";
import { Modal } from "../ui/Modal.tsx";
import { useBackToClose } from "../util/back.ts";
import { useNarrow } from "../util/viewport.ts";
import { FileDiff, FileView } from "./FileView.tsx";

/** A run adds items in bursts, and reading the changes once after each burst is enough. */
const SETTLE_MS = 200;

export function FilesPanel(): JSX.Element {
  const [tab, setTab] = useState<"Changes" | "Files">("Changes");
  const [directory, setDirectory] = useState("");
  const [file, setFile] = useState<string>();
  const [refreshes, setRefreshes] = useState(0);
  const version = `${useSessionPart(({ snapshot }) => `${snapshot.cwd} ${snapshot.head}`)} ${refreshes}`;
  const close = (): void => filesShown.set(false);
  const back = (): void =>
    file ? setFile(undefined) : setDirectory(directory.slice(0, directory.lastIndexOf("/", directory.length - 2) + 1));
  const place = file ?? (tab === "Files" ? directory : "");

  const narrow = useNarrow();
  const header = useRef<HTMLElement>(null);
  useBackToClose(narrow, close);
  useBackToClose(narrow && file !== undefined, () => setFile(undefined));
  // While a dialog is open, Android treats Back as Escape and does not go back in the history.
  useEffect(() => {
    if (file === undefined) return;
    const closeFileOnly = (event: Event): void => {
      if (!event.cancelable || event.target !== header.current?.closest("dialog")) return;
      event.preventDefault();
      event.stopPropagation();
      setFile(undefined);
    };
    addEventListener("cancel", closeFileOnly, { capture: true });
    return () => removeEventListener("cancel", closeFileOnly, { capture: true });
  }, [file]);

  const content = (
    <>
      <header ref={header} className="bar">
        {(["Changes", "Files"] as const).map((name) => (
          <button
            key={name}
            type="button"
            className="tab"
            aria-pressed={tab === name}
            onClick={() => {
              setTab(name);
              setFile(undefined);
            }}
          >
            {name}
          </button>
        ))}
        <span className="subject" />
        {!narrow && (
          <button type="button" onClick={() => reviewSince.set("commit")}>
            Review all
          </button>
        )}
        <IconButton icon={RefreshCw} label="Refresh" onClick={() => setRefreshes(refreshes + 1)} />
        <IconButton icon={X} label="Close the panel" onClick={close} />
      </header>
      {place && (
        <div className="place">
          <IconButton icon={ArrowLeft} label="Back" onClick={back} />
          <code>{place}</code>
        </div>
      )}
      <div className="panel-body" key={`${tab} ${place}`}>
        {tab === "Changes" &&
          (file ? <FileDiff path={file} version={version} /> : <Changes version={version} onOpen={setFile} />)}
        {tab === "Files" && file && <FileView path={file} version={version} />}
        {tab === "Files" && !file && (
          <Listing directory={directory} version={version} onEnter={setDirectory} onOpen={setFile} />
        )}
      </div>
    </>
  );
  if (narrow) {
    return (
      <Modal title="Files and changes" className="panel" onClose={close}>
        {content}
      </Modal>
    );
  }
  return (
    <aside className="panel" aria-label="Files and changes">
      {content}
    </aside>
  );
}

function Changes({ version, onOpen }: { version: string; onOpen(path: string): void }): JSX.Element {
  const { files } = useSession();
  const { value, error } = useLoad(() => files.changes(), [version], SETTLE_MS);
  if (!value) return <p className="notice">{error ?? "Reading…"}</p>;
  if (!value.repository) return <p className="notice">This directory is not in a git repository.</p>;
  return (
    <div className="listing">
      {value.ignored && (
        <p className="notice">
          Git ignores this directory, so new files in it are not listed here. They are under Files.
        </p>
      )}
      {value.files.length === 0 && !value.unchecked && !value.ignored && (
        <p className="notice">Nothing has changed since the last commit.</p>
      )}
      {value.files.map((file) => (
        <button key={`${file.status} ${file.path}`} type="button" onClick={() => onOpen(file.path)}>
          <FileSummary file={file} />
        </button>
      ))}
      {value.unchecked && (
        <p className="notice">
          These may have changed too. Only the repository's own filter could tell, and Pier does not run it:{" "}
          {value.unchecked.join(", ")}
        </p>
      )}
      {value.truncated && <p className="notice">More files have changed than can be listed.</p>}
    </div>
  );
}

interface ListingProps {
  directory: string;
  version: string;
  onEnter(directory: string): void;
  onOpen(path: string): void;
}

function Listing({ directory, version, onEnter, onOpen }: ListingProps): JSX.Element {
  const { files } = useSession();
  const { value, error } = useLoad(() => files.list(directory), [version]);
  if (!value) return <p className="notice">{error ?? "Reading…"}</p>;
  return (
    <div className="listing">
      {value.entries.length === 0 && <p className="notice">This directory is empty.</p>}
      {value.entries.map(({ name, kind }) => (
        <button
          key={name}
          type="button"
          disabled={kind === "other"}
          onClick={() => (kind === "file" ? onOpen(directory + name) : onEnter(`${directory}${name}/`))}
        >
          {kind === "directory" ? <Folder size={16} /> : <File size={16} />}
          <span>{name}</span>
        </button>
      ))}
      {value.truncated && <p className="notice">It has more entries than can be listed.</p>}
    </div>
  );
}
