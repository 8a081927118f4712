/** Banners for whatever blocks the session, each with a button to resolve it. */

import { type JSX, type ReactNode, useSyncExternalStore } from "react";
import type { ExtensionError } from "../../../index.ts";
import { Draft } from "../../composer/draft.ts";
import { isCapped, settleTrust } from "../../composer/questions.tsx";
import { askToSandbox } from "../../sandbox/opening.tsx";
import { RefusedHost } from "../../sandbox/RefusedHost.tsx";
import { usePier, useRights, useSession, useSessionPart, useSnapshot } from "../../state/context.ts";
import { useModels } from "../../state/models.ts";
import { openOverlay } from "../../state/overlay.ts";
import { Button } from "../../ui/Button.tsx";
import { DirectoryPicker } from "../../ui/DirectoryPicker.tsx";
import { DemoNotice } from "../DemoNotice.tsx";
import { notLoaded, reload } from "../reloading.ts";
import { capWarning, SafetySettings } from "../SafetySettings.tsx";
import { useDirectoryWarning } from "../sharing-directory.ts";
import { askToTakeOver } from "../taking-over.tsx";

const PAUSES = {
  interrupted: "The run was interrupted.",
  capped: "The run stopped at a limit on spending.",
  aborted: "The queue is paused, since the run was stopped.",
  failed: "The queue is paused, since the run failed.",
};

const SHARED = "Another session was running in this directory when this run began.";

export function Banners(): JSX.Element {
  const session = useSession();
  const snapshot = useSnapshot();
  const { error } = usePier();
  const { problem, problemCode, paused, queue, run, trust, archived, undelivered, usage, spendingCap, model } =
    snapshot;
  const { extensionErrors = [], hold, otherBranch, sandbox, overBudget } = snapshot;
  const { admin, owns, ownsHost, drives } = useRights();
  const role = useSessionPart(({ role }) => role);
  const capped = isCapped({ usage, spendingCap });
  const last = session.view.items.at(-1);
  const lostDirectory = last?.kind === "notice" && last.code === "bad_directory";
  const midTurn = paused === "interrupted" || paused === "capped" || lostDirectory;
  const waits = paused && !run && (!(capped || overBudget) || hold) && (queue.length > 0 || midTurn);
  const canMove = owns && problemCode === "bad_directory" && !sandbox;
  const refusedHost = sandbox?.refusedHosts.at(-1);
  // The warning is for whoever is about to start a run, or has. A guest's list has no other sessions, so the server says.
  const draft = Draft.of(session.id);
  const writing = useSyncExternalStore(draft.subscribe, () => draft.get().text !== "");
  const named = useDirectoryWarning(snapshot.cwd, session.id);
  const sharing = owns ? (writing || run) && named : snapshot.othersRunning && SHARED;
  const button = (label: string, act: () => unknown, className?: string): JSX.Element => (
    <Button label={label} className={className} act={act} />
  );
  const resume = async (): Promise<unknown> => (await settleTrust(session, ownsHost)) && session.resume();
  const changeCap = (): void => openOverlay(<SafetySettings session={session} />);
  const move = (): void => openOverlay(<DirectoryPicker onChoose={(cwd) => session.setDirectory(cwd)} />);

  return (
    <>
      {problem && (
        <Banner text={problem}>
          {canMove && ownsHost && snapshot.worktree && button("Restore the worktree", () => session.restoreWorktree())}
          {canMove && button("Choose a directory", move)}
          {owns && problemCode === "no_sandbox" && button("Move into a sandbox", () => askToSandbox(session))}
        </Banner>
      )}
      {drives && refusedHost && <RefusedHost host={refusedHost} />}
      {hold && !hold.reachable && (
        <Banner
          text={`pi's terminal on ${hold.machine} is out of reach. It may still be working, and prompts wait for it.`}
        >
          {owns && button("Take over", () => askToTakeOver(session, hold))}
        </Banner>
      )}
      {hold && !drives && role === "driver" && !error && (
        <Banner text={`You only view this session until ${hold.by.name} allows you to drive, in pi's terminal.`} />
      )}
      {otherBranch && (
        <Banner text="This session has also gone on in pi's terminal. That part is kept, as another branch.">
          {owns && !run && button("Switch to pi's branch", () => session.chooseBranch("other"))}
          {owns && button("Stay on this one", () => session.chooseBranch("current"))}
        </Banner>
      )}
      {drives && !hold && sharing ? <Banner text={sharing} /> : null}
      {extensionErrors.length > 0 && (
        <Banner
          text={`${notLoaded(extensionErrors)}. Tools run without any guards in ${extensionErrors.length === 1 ? "it" : "them"}.`}
        >
          {owns && !run && button("Reload", () => reload(session))}
          <ExtensionErrors errors={extensionErrors} />
        </Banner>
      )}
      {capped && (
        <Banner text="The session has reached its spending cap.">{owns && button("Change the cap", changeCap)}</Banner>
      )}
      {overBudget && !hold && (
        <Banner text="This month's budget is spent. The session can go on next month, or once an admin raises it." />
      )}
      {owns && !capped && spendingCap !== null && model?.unpriced && (
        <Banner text={capWarning(model)}>{button("Change the cap", changeCap)}</Banner>
      )}
      {waits && <Banner text={PAUSES[paused]}>{drives && button("Resume", resume, "primary")}</Banner>}
      {ownsHost && trust === "undecided" && !run && (
        <Banner text="This project has its own pi set-up, which can run code. Load it?">
          {button("Always", () => session.setTrust(true, { remember: true }))}
          {button("In this session", () => session.setTrust(true))}
          {button("Not in this session", () => session.setTrust(false))}
        </Banner>
      )}
      {drives && !ownsHost && trust === "undecided" && (
        <Banner text="This project's own pi set-up, with any guards in it, is not loaded until the owner allows it." />
      )}
      {undelivered > 0 && (
        <Banner
          text={`${undelivered === 1 ? "A reply" : `${undelivered} replies`} could not be delivered to the chat.`}
        >
          {admin && button("Send again", () => session.redeliver())}
        </Banner>
      )}
      {owns && !hold && model?.provider === "demo" && <DemoBanner />}
      {archived && (
        <Banner text="This session is archived.">{owns && button("Unarchive", () => session.archive(false))}</Banner>
      )}
    </>
  );
}

function DemoBanner(): JSX.Element | null {
  const [first] = useModels(useSnapshot());
  if (!first) return null;
  if (first.provider === "demo") return <DemoNotice>This session uses the scripted demo.</DemoNotice>;
  return (
    <p className="callout" role="status">
      A real model is set up now. Your next prompt goes to it.
    </p>
  );
}

function ExtensionErrors({ errors }: { errors: readonly ExtensionError[] }): JSX.Element {
  return (
    <ul className="extension-errors" aria-label="Extension errors" tabIndex={0}>
      {errors.map(({ path, error }, index) => (
        <li key={index}>
          <b>{path}</b>: {error}
        </li>
      ))}
    </ul>
  );
}

function Banner({ text, children }: { text: string; children?: ReactNode }): JSX.Element {
  return (
    <div className="callout warning">
      <span role="status">{text}</span>
      {children}
    </div>
  );
}
