/** What the composer's text means, and how it is sent. */

import type { Image, Session } from "../../index.ts";
import type { Action } from "../session/actions.tsx";
import { Signal } from "../state/signal.ts";

export interface Message {
  text: string;
  images: Image[];
}

/** During a run: reach the agent at its next turn, or wait for the run's end. */
export type Timing = "steer" | "queue";

/** Changes whenever this person sends something, which takes the transcript to its end. */
export const sent = new Signal(0);

/** The commands of pi's terminal. One that has no action here would otherwise go to the model as a prompt. */
const BUILT_IN =
  /^\/(bug|changelog|clone|compact|copy|export|fork|hotkeys|import|login|logout|model|name|new|quit|reload|resume|scoped-models|session|settings|share|thinking|tree|trust)(?!\S)/;

export function refuseBuiltIn(text: string): void {
  const [command] = BUILT_IN.exec(text.trim()) ?? [];
  if (command) throw new Error(`${command} cannot be used here. In a session, type / to see what can.`);
}

export function announceSent(): void {
  sent.set(sent.get() + 1);
}

export async function send(
  session: Session,
  { text, images }: Message,
  timing: Timing,
  actions: Action[],
): Promise<void> {
  const [, bangs, command] = /^(!!?)\s*(\S.*)$/s.exec(text.trim()) ?? [];
  const [, name, rest = ""] = /^\/(\S+)\s*(.*)$/s.exec(text.trim()) ?? [];
  const action = name === undefined ? undefined : actions.find(({ slash }) => slash === name);
  if ((command || action) && images.length > 0) throw new Error("Only a prompt can have images. Remove them first.");
  if (!action) refuseBuiltIn(text);
  announceSent();

  const { run, paused, confirmed } = session.view;
  if (command) await session.shell(command, { exclude: bangs === "!!" });
  else if (action) await action.run(rest);
  else if (run && confirmed && timing === "steer") await session.steer(text, { images });
  // Ahead of the prompts that were paused. Otherwise as a follow-up, which cannot be refused if a run has just begun.
  else if (paused && !run && confirmed) await session.prompt(text, { images });
  else await session.followUp(text, { images });
}
