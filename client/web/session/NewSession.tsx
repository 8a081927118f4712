import { Folder } from "lucide-react";
import { type JSX, useEffect, useState } from "react";
import type { Pier } from "../../index.ts";
import { Composer } from "../composer/Composer.tsx";
import { useOutbox } from "../composer/pending.ts";
import type { Message } from "../composer/sending.ts";
import { firstPrompt, newDraft, type Start, starting, startSession } from "../composer/starting.ts";
import { useCanOpen } from "../offline/reading.ts";
import { useSessionList } from "../shell/SessionLists.tsx";
import { TopBar } from "../shell/TopBar.tsx";
import { useTitle } from "../state/attention.ts";
import { usePier, useRights } from "../state/context.ts";
import { useLoad } from "../state/loading.ts";
import { useModels } from "../state/models.ts";
import { openOverlay, overlay } from "../state/overlay.ts";
import { linkTo, route, useRoute } from "../state/route.ts";
import { attempt } from "../state/toasts.ts";
import { useWorkspaceChanges } from "../state/workspaces.ts";
import { DirectoryPicker } from "../ui/DirectoryPicker.tsx";
import { ModelSelect, modelName } from "../ui/ModelSelect.tsx";
import { onDemand } from "../ui/on-demand.tsx";
import { baseName, oneLine } from "../util/format.ts";
import { Stored, useSignal } from "../util/signal.ts";
import { BudgetWarning } from "./BudgetWarning.tsx";
import { DemoNotice } from "./DemoNotice.tsx";
import { WithdrawButton } from "./dock/Pending.tsx";
import { useDirectoryWarning } from "./sharing-directory.ts";

/** What was last chosen, which the next new session starts with. It survives a reload. */
const lastDirectory = new Stored<string | null>("new directory", null);
const lastModel = new Stored<string | null>("new model", null);
const lastWorktree = new Stored("new worktree", false);
const lastSandbox = new Stored("new sandbox", false);

const FILE_HINTS = ", @ for files and ! for the shell";

const BaseSelect = onDemand(async () => (await import("../worktree/BaseSelect.tsx")).BaseSelect);

export function NewSession(): JSX.Element {
  const pier = usePier();
  const { owns, ownsHost } = useRights();
  const { cwd, isMissing } = useDirectory(pier);
  const { user } = pier.access;
  const makesWorktrees = ownsHost && pier.directAccess;
  const models = useModels();
  const wanted = useSignal(lastModel);
  const model = models.find((one) => modelName(one) === wanted) ?? null;
  const demo = models[0]?.provider === "demo";
  const canOpen = useCanOpen();
  const newest = useSessionList().find(({ id, owner }) => owner?.id === user?.id && canOpen(id))?.id;
  const { fresh } = useRoute();
  const start = useSignal(starting);
  const draft = newDraft();
  const mustSandbox =
    useLoad(() => (owns ? pier.sandboxRules() : undefined), [pier, owns, user]).value?.required ??
    (user?.trusted === false && pier.directAccess);
  const inSandbox = useSignal(lastSandbox) || mustSandbox;
  const inWorktree = useSignal(lastWorktree) && !inSandbox && makesWorktrees;
  const [bases, setBases] = useState<Record<string, string | undefined>>({});
  const base = bases[cwd ?? ""];
  const warning = useDirectoryWarning(cwd);
  useTitle("Pier");

  // A tab whose address names no session opens the newest session, unless the person has begun to do something.
  useEffect(() => {
    const bare = !fresh && !route.get().session;
    const isBusy = draft.get().text || starting.get() || overlay.get();
    if (bare && newest && !isBusy) location.replace(linkTo(newest));
  }, [fresh, newest, draft]);

  const onSend = (message: Message): void => {
    // Until the list of models has loaded, assume that the chosen model is in it.
    const chosen = model || models.length === 0 ? wanted : null;
    const label = oneLine(message.text);
    const place = inSandbox ? { sandbox: true, worktree: { label } } : inWorktree && { worktree: { base, label } };
    attempt(startSession(pier, { cwd, model: chosen ?? undefined, ...place }, message));
  };
  return (
    <main>
      <TopBar title="New session" />
      <div className="welcome">
        <h2>Start a session</h2>
        <p>
          The agent works on the server, so it goes on when you close this tab. Open the session on another device, or
          share it, and everyone sees the same thing.
        </p>
        {demo && (
          <DemoNotice>
            <b>No model is set up, so a scripted demo answers.</b> It runs one real tool, and cannot read what you ask.
          </DemoNotice>
        )}
        {start && <Starting start={start} />}
        <BudgetWarning />
        {isMissing && user && (
          <p className="callout warning">
            You have no workspace yet, so you can only open what others share. An admin can give you one.
          </p>
        )}
        {owns && !(isMissing && user) && (
          <Composer draft={draft} onSend={onSend}>
            {pier.directAccess && (
              <button
                type="button"
                className="quiet"
                title={cwd}
                aria-label={`Directory: ${baseName(cwd ?? "")}`}
                onClick={() =>
                  openOverlay(<DirectoryPicker start={cwd} onChoose={(path) => lastDirectory.set(path)} />)
                }
              >
                <Folder size={15} /> <span className="subject">{baseName(cwd ?? "")}</span>
              </button>
            )}
            <ModelSelect
              current={model}
              onChoose={(chosen) => lastModel.set(chosen && modelName(chosen))}
              noChoice="Default model"
            />
          </Composer>
        )}
        {owns && pier.directAccess && !(isMissing && user) && (
          <div className="worktree-choice">
            {makesWorktrees && (
              <label>
                <input
                  type="checkbox"
                  checked={inWorktree}
                  disabled={inSandbox}
                  onChange={({ target }) => lastWorktree.set(target.checked)}
                />
                Work on a new branch, in a worktree
              </label>
            )}
            {inWorktree && (
              <BaseSelect cwd={cwd} base={base} onChoose={(next) => setBases({ ...bases, [cwd ?? ""]: next })} />
            )}
            <label>
              <input
                type="checkbox"
                checked={inSandbox}
                disabled={mustSandbox}
                onChange={({ target }) => lastSandbox.set(target.checked)}
              />
              {mustSandbox ? `In a sandbox, as ${ownsHost ? "this server" : "your account"} requires` : "In a sandbox"}
            </label>
          </div>
        )}
        {warning && !inWorktree && !inSandbox && !start && <p className="callout warning">{warning}</p>}
        <small role="status" hidden={isMissing && user !== undefined}>
          {start ? "Starting the session…" : `In a session, type / for commands${pier.directAccess ? FILE_HINTS : ""}.`}
        </small>
      </div>
    </main>
  );
}

/** The directory that was last chosen if it still exists, or else the first workspace. `isMissing` if there is none. */
function useDirectory(pier: Pier): { cwd: string | undefined; isMissing: boolean } {
  const { directAccess, access } = pier;
  const chosen = useSignal(lastDirectory);
  const changes = useWorkspaceChanges();
  const check = (): Promise<unknown> | undefined => (chosen && directAccess ? pier.browse(chosen) : undefined);
  const gone = useLoad(check, [pier, chosen, changes, access.user]).error !== undefined;
  const workspaces = useLoad(() => (directAccess ? pier.browse() : undefined), [pier, access.user]).value?.directories;
  return { cwd: chosen && directAccess && !gone ? chosen : workspaces?.[0], isMissing: workspaces?.length === 0 };
}

function Starting({ start }: { start: Start }): JSX.Element {
  const { text } = useSignal(firstPrompt());
  const creating = useOutbox().find(({ command, params }) => command === "create" && params.key === start.key);
  return (
    <ul className="queue" aria-label="Queue">
      <li>
        <span className="tag">Pending</span>
        <span className="subject">{text.slice(0, 300)}</span>
        {creating && <WithdrawButton command={creating} />}
      </li>
    </ul>
  );
}
