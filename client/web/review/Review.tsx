/** The review of a session's changes. It covers the page, and is read again as the agent works. */

import { Columns2, ListTree, X } from "lucide-react";
import { type JSX, useCallback, useEffect, useMemo, useRef, useState, useSyncExternalStore } from "react";
import type { ChangedFile } from "../../index.ts";
import { useRights, useSession, useSessionPart, useSnapshot } from "../state/context.ts";
import { useLoad, usePoll } from "../state/loading.ts";
import { openOverlay } from "../state/overlay.ts";
import { reviewSince } from "../state/panels.ts";
import { IconButton } from "../ui/IconButton.tsx";
import { Modal } from "../ui/Modal.tsx";
import { useBackToClose } from "../util/back.ts";
import { count, oneLine } from "../util/format.ts";
import { usePaced } from "../util/paced.ts";
import { Stored, useSignal } from "../util/signal.ts";
import { useNarrow } from "../util/viewport.ts";
import { Comments, written } from "./comments.ts";
import { Files } from "./Files.tsx";
import { CommitDialog, PublicationNote, PullRequestLink, PushDialog } from "./Publishing.tsx";
import { readBranch } from "./publication.ts";
import { SendComments } from "./SendComments.tsx";
import { TakeOutDialog } from "./TakeOut.tsx";
import "./review.css";

/** During a run, the changes are read at most this often. */
const REREAD_MS = 700;
/** The server does not announce what an editor or a terminal changes. */
const POLL_MS = 4000;
const TURN_LABEL_LENGTH = 60;

const WIDE = matchMedia("(min-width: 1100px)");
const wantsSideBySide = new Stored("side by side", true);

const close = (): void => reviewSince.set(undefined);

export function Review({ since }: { since: string }): JSX.Element {
  const narrow = useNarrow();
  const wide = useSyncExternalStore(onWidthChange, () => WIDE.matches);
  const sideBySide = useSignal(wantsSideBySide) && wide;
  const [listOnPhone, setListOnPhone] = useState(false);
  const hideList = useCallback(() => setListOnPhone(false), []);
  const [rereads, setRereads] = useState(0);
  const progress = usePaced(
    useSessionPart(({ snapshot }) => `${snapshot.head} ${snapshot.run}`),
    REREAD_MS,
  );
  const version = `${progress} ${usePoll(POLL_MS)} ${rereads}`;
  useBackToClose(true, close);

  return (
    <Modal title="Review" className="panel review" onClose={close}>
      <header className="bar">
        {narrow && (
          <IconButton
            icon={ListTree}
            label="List of files"
            aria-pressed={listOnPhone}
            onClick={() => setListOnPhone(!listOnPhone)}
          />
        )}
        <SinceSelect since={since} />
        <Activity />
        {wide && (
          <IconButton
            icon={Columns2}
            label="Side by side"
            aria-pressed={sideBySide}
            onClick={() => wantsSideBySide.set(!sideBySide)}
          />
        )}
        <IconButton icon={X} label="Close the review" onClick={close} />
      </header>
      <Changes key={since} {...{ since, version, sideBySide }} listShown={!narrow || listOnPhone} onChosen={hideList} />
      <Actions version={version} onDone={() => setRereads((before) => before + 1)} />
    </Modal>
  );
}

function SinceSelect({ since }: { since: string }): JSX.Element {
  const items = useSessionPart(({ view }) => view.items);
  const prompts = items.filter(({ kind }) => kind === "user").reverse();
  const listed = since === "commit" || since === "start" || prompts.some(({ id }) => id === since);
  return (
    <select aria-label="Changes to review" value={since} onChange={({ target }) => reviewSince.set(target.value)}>
      <option value="commit">Since the last commit</option>
      <option value="start">Since the session began</option>
      <optgroup label="One turn">
        {!listed && <option value={since}>An earlier turn</option>}
        {prompts.map(({ id, content: [first] }) => (
          <option key={id} value={id}>
            {first?.type === "text" ? oneLine(first.text).slice(0, TURN_LABEL_LENGTH) : "An image"}
          </option>
        ))}
      </optgroup>
    </select>
  );
}

/** The review hides the session, so it says when that is worth going back to. */
function Activity(): JSX.Element {
  const { run, dialogs } = useSnapshot();
  const confirmed = useSessionPart(({ view }) => view.confirmed);
  const working = dialogs.length > 0 ? "The agent is waiting for an answer" : run && "The agent is working";
  return (
    <small className="subject" role="status">
      {confirmed ? working : "Offline, so this may be out of date"}
    </small>
  );
}

function Changes({ version, ...props }: Omit<Parameters<typeof Files>[0], "files"> & { version: string }): JSX.Element {
  const session = useSession();
  const { since } = props;
  const read = async (): ReturnType<typeof session.files.changes> => {
    const changes = await session.files.changes({ since, detailed: true });
    // A file that was only taken out of git's index is listed twice, and has one diff.
    return { ...changes, files: changes.files.filter(({ path }, at) => changes.files[at - 1]?.path !== path) };
  };
  const { value, error } = useLoad(read, [version]);
  // A reading that fails, as when the agent removes a file under it, must not take the reader's place away.
  const last = useRef(value);
  last.current = value ?? last.current;
  const files = useWithCommentedFile(last.current?.files);
  if (!last.current) return <p className="notice review-body">{error ?? "Reading…"}</p>;

  const { repository, truncated, unchecked, notCovered } = last.current;
  const none =
    !repository && since === "commit" ? "This directory is not in a git repository." : "Nothing has changed.";
  return (
    <>
      {error && <p className="banner warning">{error}</p>}
      {truncated && <p className="banner warning">More files have changed than can be shown.</p>}
      {unchecked && (
        <p className="banner">
          Only the repository's own filter could tell whether these have changed: {unchecked.join(", ")}
        </p>
      )}
      {notCovered && (
        <p className="banner">
          Not shown, since checkpoints leave out large files, unreadable files and other repositories:{" "}
          {notCovered.join(", ")}
        </p>
      )}
      {files.length === 0 ? (
        <p className="notice review-body" tabIndex={-1}>
          {none}
        </p>
      ) : (
        <Files files={files} {...props} />
      )}
    </>
  );
}

/** A file that has left the changes, as when the agent commits it, stays while a comment on it is being written. */
function useWithCommentedFile(changed: ChangedFile[] | undefined): ChangedFile[] {
  const comments = Comments.of(useSession().id);
  const focused = useSignal(comments.focused);
  const path = comments.get().find(({ id }) => id === focused)?.path;
  const drawn = useRef<ChangedFile[]>([]);
  const files = useMemo(() => {
    const listed = changed ?? [];
    const index = drawn.current.findIndex((file) => file.path === path);
    const commented = drawn.current[index];
    return commented && !listed.some((file) => file.path === path) ? listed.toSpliced(index, 0, commented) : listed;
  }, [changed, path]);
  drawn.current = files;
  useEffect(() => () => comments.focused.set(undefined), [comments]);
  return files;
}

function Actions({ version, onDone }: { version: string; onDone(): void }): JSX.Element {
  const session = useSession();
  const comments = written(useSignal(Comments.of(session.id))).length;
  const { value: status } = useLoad(() => readBranch(session), [version]);
  const { sandbox } = useSnapshot();
  const { owns } = useRights();
  const canPush = !sandbox && status?.remote && (status.ahead > 0 || !status.published);
  const clone = owns && status?.head && status.head !== sandbox?.clone?.commit ? sandbox?.clone : undefined;
  return (
    <footer className="review-actions">
      <small className="subject">{status?.branch}</small>
      <PublicationNote session={session} />
      {status?.published && status.pullRequestUrl && <PullRequestLink url={status.pullRequestUrl} className="button" />}
      {canPush && (
        <button type="button" onClick={() => openOverlay(<PushDialog session={session} onDone={onDone} />)}>
          Push
        </button>
      )}
      {clone && (
        <button type="button" onClick={() => openOverlay(<TakeOutDialog session={session} branch={clone.branch} />)}>
          Take out
        </button>
      )}
      {status?.repository && (
        <button type="button" onClick={() => openOverlay(<CommitDialog session={session} onDone={onDone} />)}>
          Commit
        </button>
      )}
      {comments > 0 && (
        <button type="button" className="primary" onClick={() => openOverlay(<SendComments session={session} />)}>
          Send {count(comments, "comment")}
        </button>
      )}
    </footer>
  );
}

function onWidthChange(listener: () => void): () => void {
  WIDE.addEventListener("change", listener);
  return () => WIDE.removeEventListener("change", listener);
}
