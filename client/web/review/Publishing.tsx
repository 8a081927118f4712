/** The dialogs for committing and pushing. */

import { type JSX, useState } from "react";
import { type BranchStatus, LIMITS, PierError, type Session } from "../../index.ts";
import { useLoad } from "../state/loading.ts";
import { toast } from "../state/toasts.ts";
import { Terminal } from "../text/Terminal.tsx";
import { Ask } from "../ui/Ask.tsx";
import { FileSummary } from "../ui/FileSummary.tsx";
import { Modal } from "../ui/Modal.tsx";
import { count } from "../util/format.ts";
import { remember, storageKey } from "../util/signal.ts";
import "../undo/undo.css";

interface Props {
  session: Session;
  /** Called when the repository has changed. */
  onDone(): void;
}

export function CommitDialog({ session, onDone }: Props): JSX.Element {
  const messageKey = storageKey(`commit message ${session.id}`);
  const { value, error } = useLoad(() => session.files.changes({ detailed: true }), [session]);
  const [refusal, unlessRefused] = useRefusal();
  const [leftOut, setLeftOut] = useState<readonly string[]>([]);
  // Committing another repository as a file would only record a pointer to it.
  const files = value?.files.filter(({ path }) => !path.endsWith("/")) ?? [];
  const chosen = files.filter(({ path }) => !leftOut.includes(path));

  const commit = (form: FormData): Promise<boolean> =>
    unlessRefused(async () => {
      const paths = chosen.flatMap(({ path, from }) => (from === undefined ? path : [path, from]));
      const { commit: id } = await session.files.commit(paths, String(form.get("message")));
      remember(messageKey, "");
      toast(`Committed ${count(chosen.length, "file")} as ${id.slice(0, 7)}.`);
      onDone();
    });
  return (
    <Ask title="Commit" verb={`Commit ${count(chosen.length, "file")}`} ready={chosen.length > 0} onSubmit={commit}>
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
      {refusal}
    </Ask>
  );
}

export function PushDialog({ session, status, onDone }: Props & { status: BranchStatus }): JSX.Element {
  const { branch, remote, ahead, published } = status;
  const [refusal, unlessRefused] = useRefusal();
  const [pushed, setPushed] = useState<{ output: string; pullRequestUrl: string | null }>();
  const push = async (): Promise<false> => {
    await unlessRefused(async () => {
      setPushed(await session.files.push());
      onDone();
    });
    return false;
  };

  if (pushed) {
    return (
      <Modal title={`Pushed ${branch} to ${remote}`}>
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
    <Ask title="Push" verb="Push" onSubmit={push}>
      <p>
        This sends {count(ahead, "commit")} of <code>{branch}</code> to <code>{remote}</code>
        {published ? "." : ", as a new branch there."} Changes that are not committed stay here.
      </p>
      {refusal}
    </Ask>
  );
}

export function PullRequestLink({ url, className }: { url: string; className: string }): JSX.Element {
  return (
    <a className={className} href={url} target="_blank" rel="noreferrer">
      Open a pull request
    </a>
  );
}

/** git's refusal is kept in the dialog, whole. The function resolves with whether the work succeeded. */
function useRefusal(): [shown: JSX.Element | null, unlessRefused: (work: () => Promise<void>) => Promise<boolean>] {
  const [text, setText] = useState<string>();
  const unlessRefused = async (work: () => Promise<void>): Promise<boolean> => {
    setText(undefined);
    try {
      await work();
      return true;
    } catch (error) {
      if (!(error instanceof PierError) || error.code !== "git_refused") throw error;
      setText(error.message);
      // The dialog may have been hidden while a slow hook ran.
      if (!document.querySelector("dialog.modal form")) toast(`git refused:\n${error.message}`, "error");
      return false;
    }
  };
  const shown = text && (
    <div role="alert" className="stack">
      <b className="bad">git refused</b>
      <Printed text={text} />
    </div>
  );
  return [shown || null, unlessRefused];
}

function Printed({ text }: { text: string }): JSX.Element {
  return (
    <div className="git-output">
      <Terminal text={text} />
    </div>
  );
}
