/** The dialogs for committing and pushing. */

import { type JSX, useState } from "react";
import { LIMITS, PierError, type Session } from "../../index.ts";
import { type Loaded, useLoad } from "../state/loading.ts";
import { openOverlay } from "../state/overlay.ts";
import { toast } from "../state/toasts.ts";
import { Terminal } from "../text/Terminal.tsx";
import { Ask } from "../ui/Ask.tsx";
import { FileSummary } from "../ui/FileSummary.tsx";
import { Modal } from "../ui/Modal.tsx";
import { count } from "../util/format.ts";
import { remember, storageKey, useSignal } from "../util/signal.ts";
import { isUnderWay, Publication, type PublicationState, readBranch } from "./publication.ts";
import "../undo/undo.css";

const UNDER_WAY = { commit: "Committing…", push: "Pushing…", "take-out": "Taking out…" };

interface Props {
  session: Session;
  /** Called when the repository has changed. */
  onDone(): void;
}

export function CommitDialog({ session, onDone }: Props): JSX.Element {
  const messageKey = storageKey(`commit message ${session.id}`);
  const publication = Publication.of(session.id);
  const state = useSignal(publication);
  const { value, error, rereadIfChanged } = useReading(() => session.files.changes({ detailed: true }));
  const [leftOut, setLeftOut] = useState<readonly string[]>([]);
  // Committing another repository as a file would only record a pointer to it.
  const files = value?.files.filter(({ path }) => !path.endsWith("/")) ?? [];
  const chosen = files.filter(({ path }) => !leftOut.includes(path));

  const commit = async (form: FormData): Promise<boolean> => {
    const paths = chosen.flatMap(({ path, from }) => (from === undefined ? path : [path, from]));
    const expect = chosen.flatMap(({ version }) => version ?? []);
    const send = (): ReturnType<typeof session.files.commit> =>
      session.files.commit(paths, String(form.get("message")), { expect });
    const made = await publication.run("commit", send).catch(rereadIfChanged);
    if (!made) return false;
    remember(messageKey, "");
    toast(`Committed ${count(chosen.length, "file")} as ${made.commit.slice(0, 7)}.`);
    onDone();
    return true;
  };
  return (
    <Ask
      title="Commit"
      verb={`Commit ${count(chosen.length, "file")}`}
      ready={chosen.length > 0 && !isUnderWay(state)}
      onSubmit={commit}
    >
      <textarea
        name="message"
        aria-label="Commit message"
        placeholder="Commit message"
        rows={3}
        required
        maxLength={LIMITS.commitMessageLength}
        defaultValue={localStorage.getItem(messageKey) ?? ""}
        onChange={({ target }) => remember(messageKey, target.value)}
        data-autofocus
      />
      {files.length === 0 && (
        <p className="muted">{error ?? (value ? "Nothing has changed since the last commit." : "Reading…")}</p>
      )}
      {files.length > 1 && (
        <label className="check">
          <input
            type="checkbox"
            checked={chosen.length === files.length}
            onChange={({ target }) => setLeftOut(target.checked ? [] : files.map(({ path }) => path))}
          />
          All files
        </label>
      )}
      {files.length > 0 && (
        <ul className="file-choices" aria-label="Files to commit">
          {files.map((file, index) => (
            <li key={index}>
              <label className="check">
                <input
                  type="checkbox"
                  checked={!leftOut.includes(file.path)}
                  onChange={({ target }) =>
                    setLeftOut(target.checked ? leftOut.filter((path) => path !== file.path) : [...leftOut, file.path])
                  }
                />
                <FileSummary file={file} />
              </label>
            </li>
          ))}
        </ul>
      )}
      {value?.truncated && <small>More files have changed than can be listed. They stay out of this commit.</small>}
      <Progress state={state} action="commit" />
    </Ask>
  );
}

export function PushDialog({ session, onDone }: Props): JSX.Element {
  const publication = Publication.of(session.id);
  const state = useSignal(publication);
  const { value: status, error, rereadIfChanged } = useReading(() => readBranch(session));
  const [pushed, setPushed] = useState<Awaited<ReturnType<typeof session.files.push>>>();
  const { branch, remote, head } = status ?? {};
  const expect = branch && remote && head ? { branch, remote, head } : undefined;

  const push = async (): Promise<false> => {
    const result = await publication.run("push", () => session.files.push({ expect })).catch(rereadIfChanged);
    if (!result) return false;
    setPushed(result);
    onDone();
    return false;
  };

  if (pushed) {
    return (
      <Modal title={`Pushed ${pushed.branch ?? branch} to ${pushed.remote ?? remote}`}>
        <div className="stack">
          <Printed text={pushed.output} />
          <footer>
            {pushed.pullRequestUrl && <PullRequestLink url={pushed.pullRequestUrl} className="button primary" />}
          </footer>
        </div>
      </Modal>
    );
  }
  return (
    <Ask title="Push" verb="Push" ready={expect !== undefined && !isUnderWay(state)} onSubmit={push}>
      {status && expect ? (
        <p>
          This sends {count(status.ahead, "commit")} of <code>{branch}</code> to <code>{remote}</code>
          {status.published ? "." : ", as a new branch there."} Changes that are not committed stay here.
        </p>
      ) : (
        <p className="muted">{error ?? (status ? "There is no branch with a commit and a remote." : "Reading…")}</p>
      )}
      <Progress state={state} action="push" />
    </Ask>
  );
}

/** For the review's footer, where it can be seen with no dialog open. */
export function PublicationNote({ session }: { session: Session }): JSX.Element | null {
  const state = useSignal(Publication.of(session.id));
  if (!state) return null;
  const { action, refusal } = state;
  if (refusal === undefined) return <small role="status">{UNDER_WAY[action]}</small>;
  const title = `The ${action} was refused`;
  const show = (): void =>
    openOverlay(
      <Modal title={title}>
        <Printed text={refusal} />
      </Modal>,
    );
  return (
    <button type="button" className="bad" onClick={show}>
      {title}
    </button>
  );
}

export function PullRequestLink({ url, className }: { url: string; className: string }): JSX.Element {
  return (
    <a className={className} href={url} target="_blank" rel="noreferrer">
      Open a pull request
    </a>
  );
}

/** What a dialog shows is what it sends, so it is read again only once the server has found it out of date. */
export function useReading<Value>(
  read: () => Promise<Value>,
): Loaded<Value> & { rereadIfChanged(error: unknown): never } {
  const [rereads, setRereads] = useState(0);
  const rereadIfChanged = (error: unknown): never => {
    if (error instanceof PierError && error.code === "changed") setRereads(rereads + 1);
    throw error;
  };
  return { ...useLoad(read, [rereads]), rereadIfChanged };
}

interface ProgressProps {
  state: PublicationState | undefined;
  /** The dialog's own action. A refusal of the other is not shown. */
  action: PublicationState["action"];
}

export function Progress({ state, action }: ProgressProps): JSX.Element | null {
  if (!state) return null;
  if (state.refusal === undefined) return <small role="status">{UNDER_WAY[state.action]}</small>;
  if (state.action !== action) return null;
  return (
    <div role="alert" className="stack">
      <b className="bad">git refused</b>
      <Printed text={state.refusal} />
    </div>
  );
}

export function Printed({ text }: { text: string }): JSX.Element {
  return (
    <div className="git-output">
      <Terminal text={text} />
    </div>
  );
}
