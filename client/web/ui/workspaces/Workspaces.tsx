import { type FormEvent, type JSX, useRef, useState } from "react";
import { PierError, type Workspace } from "../../../index.ts";
import { usePier, useStatus } from "../../state/context.ts";
import { useLoad } from "../../state/loading.ts";
import { route } from "../../state/route.ts";
import { messageOf } from "../../state/toasts.ts";
import { noteWorkspaceChange, useWorkspaceChanges } from "../../state/workspaces.ts";
import { OfflineNote } from "../Ask.tsx";
import { Button, useOnce } from "../Button.tsx";
import { confirm } from "../Confirm.tsx";
import { Modal } from "../Modal.tsx";
import "./workspaces.css";

export interface Options {
  /** A path that the person has typed elsewhere. */
  suggested?: string | undefined;
  onAdded?(path: string): void;
}

export function Workspaces({ onClose, ...options }: Options & { onClose(): void }): JSX.Element {
  const pier = usePier();
  const { value: list, error } = useLoad(() => pier.workspaces(), [useWorkspaceChanges()]);
  return (
    <Modal title="Workspaces" onClose={onClose}>
      <p className="muted">Sessions can run in these directories on the server, and below them.</p>
      {error && <p role="alert">{error}</p>}
      <ul className="links workspaces" aria-label="Workspaces">
        {list?.workspaces.map((workspace) => (
          <Row key={workspace.path} workspace={workspace} editable={list.editable} />
        ))}
      </ul>
      {list?.editable === false ? (
        <p className="callout">The program that runs this server sets its workspaces.</p>
      ) : (
        <AddForm {...options} />
      )}
    </Modal>
  );
}

function Row({ workspace, editable }: { workspace: Workspace; editable: boolean }): JSX.Element {
  const pier = usePier();
  const offline = useStatus() !== "live";
  const { path, fixed, missing } = workspace;
  const remove = async (): Promise<void> => {
    if (!(await confirmRemoval(path))) return;
    await pier.removeWorkspace(path).catch((error: unknown) => {
      // Another tab has removed it first.
      if (!(error instanceof PierError && error.code === "not_found")) throw error;
    });
    noteWorkspaceChange();
  };
  return (
    <li>
      <div>
        {path}
        {missing && <small>Missing: the server has no such directory now.</small>}
        {fixed && editable && <small>Given when the server was started. To remove it, change --workspace.</small>}
      </div>
      {!fixed && <Button label="Remove" aria-label={`Remove ${path}`} aria-disabled={offline} act={remove} />}
    </li>
  );
}

function confirmRemoval(path: string): Promise<string | undefined> {
  return confirm({
    session: route.get().session ?? "",
    title: "Remove this workspace?",
    body: (
      <p className="workspace-removal">
        No file or session is deleted. Sessions in <b>{path}</b> stop at their next step, unless another workspace
        contains them. Open terminals stay open. You can still read the sessions, and they can go on if you add it
        again.
      </p>
    ),
    choices: ["Remove"],
  });
}

function AddForm({ suggested = "", onAdded }: Options): JSX.Element {
  const pier = usePier();
  const offline = useStatus() !== "live";
  const [busy, run] = useOnce();
  const [typed, setTyped] = useState(suggested);
  const [outcome, setOutcome] = useState<{ added?: string; problem?: string }>({});
  const field = useRef<HTMLInputElement>(null);
  const ready = !offline && !busy && typed.trim() !== "";

  const add = async (): Promise<void> => {
    try {
      const added = await pier.addWorkspace(typed);
      // The person may have begun to type the next one.
      setTyped((now) => (now === typed ? "" : now));
      setOutcome({ added });
      noteWorkspaceChange();
      if (field.current) onAdded?.(added);
    } catch (error) {
      // If the dialog has been closed, a toast shows the error.
      if (!field.current) throw error;
      setOutcome({ problem: messageOf(error) });
    }
  };
  const submit = (event: FormEvent): void => {
    event.preventDefault();
    if (ready) run(add);
  };

  return (
    <form className="stack add-workspace" onSubmit={submit}>
      <div>
        <label>
          Directory to add
          <input
            ref={field}
            value={typed}
            placeholder="~/code"
            autoCapitalize="off"
            autoCorrect="off"
            spellCheck={false}
            aria-invalid={outcome.problem !== undefined}
            data-autofocus
            onChange={({ target }) => {
              setTyped(target.value);
              setOutcome({});
            }}
          />
        </label>
        <button type="submit" className="primary" aria-disabled={!ready || undefined} aria-busy={busy || undefined}>
          Add
        </button>
      </div>
      {outcome.problem && (
        <p className="callout warning" role="alert">
          {outcome.problem}
        </p>
      )}
      <small role="status">{outcome.added && `${outcome.added} is a workspace.`}</small>
      {offline && <OfflineNote sent={busy} />}
    </form>
  );
}
