/** What keeps the session from going on, each with the way out. */

import type { JSX, ReactNode } from "react";
import { useRights, useSession, useSnapshot } from "../state/context.ts";
import { openOverlay } from "../state/overlay.ts";
import { attempt } from "../state/toasts.ts";
import { DirectoryPicker } from "../ui/DirectoryPicker.tsx";
import { SafetySettings } from "./SafetySettings.tsx";

const PAUSES = {
  interrupted: "The run was interrupted.",
  capped: "The run stopped at the spending cap.",
  aborted: "The queue is paused, since the run was stopped.",
  failed: "The queue is paused, since the run failed.",
};

export function Banners(): JSX.Element {
  const session = useSession();
  const { problem, problemCode, paused, queue, run, trust, archived, undelivered, usage, spendingCap } = useSnapshot();
  const { owns, drives } = useRights();
  const capped = spendingCap !== null && usage.cost >= spendingCap;
  const waits = paused && !run && !capped && (queue.length > 0 || paused === "interrupted" || paused === "capped");
  const button = (label: string, act: () => unknown, className?: string): JSX.Element => (
    <button type="button" className={className} onClick={() => attempt(Promise.resolve(act()))}>
      {label}
    </button>
  );
  const move = (): void => openOverlay(<DirectoryPicker onChoose={(cwd) => session.setDirectory(cwd)} />);

  return (
    <>
      {problem && (
        <Banner text={problem}>{owns && problemCode === "bad_directory" && button("Choose a directory", move)}</Banner>
      )}
      {capped && (
        <Banner text="The session has reached its spending cap.">
          {owns && button("Change the cap", () => openOverlay(<SafetySettings session={session} />))}
        </Banner>
      )}
      {waits && <Banner text={PAUSES[paused]}>{drives && button("Resume", () => session.resume(), "primary")}</Banner>}
      {owns && trust === "undecided" && !run && (
        <Banner text="This project has its own pi set-up, which can run code. Load it?">
          {button("Always", () => session.setTrust(true, { remember: true }))}
          {button("In this session", () => session.setTrust(true))}
          {button("No", () => session.setTrust(false))}
        </Banner>
      )}
      {undelivered > 0 && (
        <Banner
          text={`${undelivered === 1 ? "A reply" : `${undelivered} replies`} could not be delivered to the chat.`}
        >
          {owns && button("Send again", () => session.redeliver())}
        </Banner>
      )}
      {archived && (
        <Banner text="This session is archived.">{owns && button("Unarchive", () => session.archive(false))}</Banner>
      )}
    </>
  );
}

function Banner({ text, children }: { text: string; children: ReactNode }): JSX.Element {
  return (
    <div className="callout warning">
      <span role="status">{text}</span>
      {children}
    </div>
  );
}
