/** The prompt that a rewind puts back in the prompt box, and that undoing the rewind takes out again. */

import { Draft } from "../composer/draft.ts";
import type { Message } from "../composer/sending.ts";
import { remember, storageKey } from "../util/signal.ts";

/** By the id of the rewind. Only the text outlasts a reload. */
const messages = new Map<string, Message>();

const keyOf = (rewind: string): string => storageKey(`taken back ${rewind}`);

export function takeBack(session: string, rewind: string, message: Message): void {
  Draft.of(session).takeBack(message);
  messages.set(rewind, message);
  remember(keyOf(rewind), message.text, sessionStorage);
}

/** A prompt that the person has edited since stays in the box. */
export function undoTakeBack(session: string, rewind: string): void {
  const text = sessionStorage.getItem(keyOf(rewind));
  const message = messages.get(rewind) ?? (text === null ? undefined : { text, images: [] });
  messages.delete(rewind);
  remember(keyOf(rewind), "", sessionStorage);

  const draft = Draft.of(session);
  if (message && `${draft.get().text}\n\n`.startsWith(`${message.text}\n\n`)) draft.remove(message);
}
