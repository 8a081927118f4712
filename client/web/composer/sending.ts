/** What the composer's text means, and how it is sent. */

import type { Attachment, Image, Pier, Session } from "../../index.ts";
import type { Action } from "../state/actions.ts";
import { remember, Signal, storageKey } from "../util/signal.ts";
import { isPaused, sendAsPrompt, settlePausedQueue, settleTrust } from "./questions.tsx";

export interface Message {
  text: string;
  images: Image[];
  files?: Attachment[] | undefined;
}

/** When a message sent during a run reaches the agent: at its next turn, or after the run ends. */
export type Timing = "steer" | "queue";

/** Changes whenever this person sends something. The transcript then scrolls to its end. */
export const sent = new Signal(0);

const OWN_PROMPTS = storageKey("own prompts");
const REMEMBERED_PROMPTS = 100;

/** The ids of the last prompts that this tab has sent. They survive a reload. */
export const ownPrompts = new Signal(sessionStorage.getItem(OWN_PROMPTS)?.split(" ") ?? []);

/** Looking up the commands can load the agent, which takes a second or two. */
const LOOKUP_MS = 5000;

/**
 * The built-in commands of pi's terminal. Those with no action here are refused, or they would go to the model as
 * prompts.
 */
const BUILT_IN =
  /^\/(bug|changelog|clone|compact|copy|export|fork|hotkeys|import|login|logout|model|name|new|quit|reload|resume|scoped-models|session|settings|share|thinking|tree|trust)(?!\S)/;

export function refuseBuiltIn(text: string): void {
  const [command] = BUILT_IN.exec(text.trim()) ?? [];
  if (command) throw new Error(`${command} cannot be used here. In a session, type / to see what can.`);
}

export function announceSent(): void {
  sent.set(sent.get() + 1);
}

export interface Sending {
  pier: Pier;
  session: Session;
  ownsHost: boolean;
  timing: Timing;
  actions: Action[];
  /** The command's key, so that a message that is sent again after a reload takes effect only once. */
  key?: string;
}

/**
 * Asks whatever has to be asked first. Resolves with the function that sends the message, or with undefined if the
 * person has cancelled.
 */
export async function prepare(message: Message, sending: Sending): Promise<(() => Promise<unknown>) | undefined> {
  const { pier, session, ownsHost, actions, key } = sending;
  const text = message.text.trim();
  const [, bangs, command] = /^(!!?)\s*(.*)$/s.exec(text) ?? [];
  // A first word with a second slash is a path, not a command.
  const [, name, rest = ""] = /^\/([^\s/]*)(?:\s+(.*))?$/s.exec(text) ?? [];
  const action = name === undefined ? undefined : actions.find(({ slash }) => slash === name);
  if ((command || action) && (message.images.length > 0 || message.files?.length)) {
    throw new Error("Only a prompt can have images or files. Remove them first.");
  }
  if (action) return async () => action.run(rest);
  refuseBuiltIn(text);

  // Settle trust before looking up the commands, since the project may add commands of its own.
  if (!(await settleTrust(session, ownsHost))) return undefined;
  if (command) return () => announced(session.shell(command, { exclude: bangs === "!!", key }));
  const doubt = bangs ? `No command follows the ${bangs}.` : name !== undefined && (await doubtAbout(session, name));
  if (doubt && !(await sendAsPrompt(session, doubt))) return undefined;
  if (!(await settlePausedQueue(pier, session))) return undefined;
  // pi looks for a command only at the very start.
  return () => sendPrompt(name === undefined ? message : { ...message, text }, sending);
}

async function doubtAbout(session: Session, name: string): Promise<string | undefined> {
  const late = (): Promise<undefined> => new Promise((resolve) => setTimeout(resolve, LOOKUP_MS));
  const commands = session.view.confirmed ? await Promise.race([session.commands(), late()]) : undefined;
  if (!commands) return `The server is not answering, so the page cannot check that /${name} is a command.`;
  return commands.some((known) => known.name === name) ? undefined : `There is no command /${name}.`;
}

async function sendPrompt({ text, images, files }: Message, sending: Sending): Promise<void> {
  const { session, key } = sending;
  const options = { images, files, key, askIfExtensionsFail: true };
  const { id } = await announced(session[modeFor(sending)](text, options));
  ownPrompts.set([...ownPrompts.get(), id].slice(-REMEMBERED_PROMPTS));
  remember(OWN_PROMPTS, ownPrompts.get().join(" "), sessionStorage);
}

/** `prompt` is refused if a run has begun by the time it arrives. `steer` and `followUp` are not. */
function modeFor({ pier, session, timing }: Sending): "prompt" | "steer" | "followUp" {
  const { run, confirmed } = session.view;
  // Both "prompt" and "steer" go ahead of the paused prompts.
  if (isPaused(pier, session)) return confirmed && !run ? "prompt" : "steer";
  return run && timing === "steer" ? "steer" : "followUp";
}

function announced<Value>(sending: Promise<Value>): Promise<Value> {
  announceSent();
  return sending;
}
