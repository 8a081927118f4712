/** Stores a message in its conversation and, in the same transaction, queues the turn that it calls for. */

import { messageOf } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { tidyLabel } from "../access/pass.ts";
import { hash } from "../agent/blocks.ts";
import { amend } from "../session/configuring.ts";
import { newId } from "../session/environment.ts";
import { inRunningOrder } from "../session/ledger.ts";
import { toQueued } from "../session/prompts.ts";
import { UNKEYED } from "../session/receipts.ts";
import type { Session } from "../session/session.ts";
import type { Tenure } from "../session/tenure.ts";
import type { Change, Chat, Prompt } from "../store/store.ts";
import { type Waking, wakingBy } from "./activation.ts";
import { obey } from "./commands.ts";
import type { Incoming } from "./incoming.ts";
import type { ChannelOptions, Ingested } from "./plugin.ts";
import { Draft, excerpt, find, findOne, type Kinds, messageTag } from "./records.ts";
import { BACKLOG, promptFor } from "./wording.ts";

export function newChat(plugin: string, { conversation }: Incoming): Chat {
  return {
    plugin,
    conversation,
    activation: null,
    counter: 0,
    seen: 0,
    turn: null,
    lastReply: null,
    unsent: 0,
    undelivered: 0,
  };
}

export async function receive(
  session: Session,
  options: ChannelOptions,
  plugin: string,
  message: Incoming,
): Promise<Ingested> {
  const { ledger, environment } = session;
  let duplicate = true;
  // Platforms repeat an event with small differences, so its id alone decides.
  const outcome = await session.once({ key: `event ${hash(message.id)}`, content: "event" }, async (receiptFor) => {
    duplicate = false;
    // It was exported, deleted and imported again. Its agent must lose the tools of an ordinary session.
    if (!ledger.state.chat) await session.vacate();
    if (!ledger.state.chat) await ledger.commit(() => ({ state: { chat: newChat(plugin, message) } }));
    const target = await targetOf(session, options, message);
    const waking = wakingIn(session, options, message, target?.own ?? false);
    const tenure = waking && (await wakeOrSayWhy(session));

    let result: Ingested["outcome"] = "stored";
    await ledger.commit(async () => {
      const draft = new Draft(session.id, ledger.state.chat as Chat, environment.clock.now());
      const { chat } = draft;
      const { conversation, parts, ...said } = message;
      if (await obey(environment.store, options, draft, message)) result = "command";
      else if (waking) result = "woke";

      const attachments = parts.map((part) => draft.attach(part));
      const record = { ...said, parts: attachments, outcome: result, repliedTo: target?.said };
      const number = draft.add("message", message.id, record, messageTag(session.id, message.transportMessageId));
      const own = message.sender.id === options.bot.id;
      if (own) draft.add("spoken", message.transportMessageId, excerpt(message.text));
      else chat.lastReply &&= { ...chat.lastReply, since: chat.lastReply.since + 1 };

      const turn = result === "woke" ? await queueTurn(session, options, draft, record, waking, tenure) : {};
      if (result === "woke") chat.seen = number;
      return draft.over({ ...turn, receipt: receiptFor(result) });
    });
    return result;
  });
  return { session: session.id, outcome: outcome as Ingested["outcome"], duplicate };
}

/** Starts the turns that wait because the agent could not be loaded. Throws if it still cannot. */
export function retryStalled(session: Session): Promise<void> {
  const { ledger, runner } = session;
  return session.change(UNKEYED, async () => {
    if (!ledger.state.chat?.stalled) return;
    const waits = ledger.state.paused === "failed" && !ledger.capReached;
    if (waits) await session.wake();
    await ledger.commit(() => {
      const { chat, interruption } = ledger.state;
      const going = waits && runner.proceed(ledger.queue, interruption?.midTurn ?? false);
      return { state: { ...going, chat: { ...(chat as Chat), stalled: false } } };
    });
  });
}

async function wakeOrSayWhy(session: Session): Promise<Tenure | undefined> {
  try {
    return await session.wake();
  } catch (error) {
    const text = `The conversation cannot run, and Pier will keep trying: ${messageOf(error)}`;
    if (!session.ledger.state.chat?.stalled)
      await amend(session, { type: "notice", code: "run_failed", text }, () => ({}));
    return undefined;
  }
}

/** The message that this one replies to, if Pier knows it. */
async function targetOf(
  { id, environment: { store } }: Session,
  { bot }: ChannelOptions,
  { replyToMessageId }: Incoming,
): Promise<{ own: boolean; said: Kinds["message"]["repliedTo"] } | undefined> {
  if (replyToMessageId === undefined) return undefined;
  const spoken = await findOne(store, id, "spoken", replyToMessageId);
  if (spoken !== undefined) return { own: true, said: { by: bot.displayName, text: spoken } };
  const [other] = await find(store, { kind: "message", tag: messageTag(id, replyToMessageId), limit: 1 });
  return other && { own: false, said: { by: other.value.sender.displayName, text: excerpt(other.value.text) } };
}

function wakingIn(
  { ledger, environment }: Session,
  { bot, defaultGroupActivation = "mention" }: ChannelOptions,
  message: Incoming,
  repliesToBot: boolean,
): Waking {
  const { activation, lastReply, conversation } = ledger.state.chat as Chat;
  const now = environment.clock.now();
  const circumstances = { bot, activation: activation ?? defaultGroupActivation, repliesToBot, lastReply, now };
  return wakingBy({ ...message, conversation }, circumstances);
}

/** @param tenure Absent if the agent could not be loaded. The turn then waits in the queue. */
async function queueTurn(
  session: Session,
  { bot }: ChannelOptions,
  draft: Draft,
  message: Kinds["message"],
  waking: Waking,
  tenure: Tenure | undefined,
): Promise<Change> {
  const { ledger, runner, environment } = session;
  const superseded = await replaceableTurn(session);
  const since = superseded?.turn?.since ?? draft.chat.seen;
  const backlog = await find(environment.store, {
    kind: "message",
    session: session.id,
    after: since,
    limit: BACKLOG.messages + 1,
  });
  const earlier = backlog.map(({ value }) => value).filter(({ sender }) => sender.id !== bot.id);

  const addressed = waking === "addressed" || superseded?.turn?.addressed === true;
  const { id, displayName } = message.sender;
  const prompt: Prompt = {
    id: newId(),
    text: promptFor(message, earlier, addressed),
    images: [],
    by: { name: tidyLabel(displayName).slice(0, LIMITS.displayNameLength).toWellFormed(), role: "driver" },
    turn: { sender: { id, displayName }, replyTo: message.transportMessageId, addressed, since },
  };
  const queued = toQueued(prompt, "followUp");
  const queue = inRunningOrder([...ledger.queue.filter((other) => other.id !== superseded?.id), queued]);

  const { run, interruption } = ledger.state;
  const canRun = tenure && !tenure.over && !ledger.capReached;
  const stuck = run ? {} : ({ paused: ledger.capReached ? "capped" : "failed" } as const);
  draft.chat.stalled = !canRun && !run && !ledger.capReached;
  const state = canRun ? runner.proceed(queue, interruption?.midTurn ?? false) : stuck;
  return { enqueue: { queued, prompt }, dequeue: superseded ? [superseded.id] : [], state };
}

/**
 * The last turn that waits, if a later one is to stand in for it: so that a busy group does not get a turn for every
 * message, and so that a full queue still answers the newest.
 */
async function replaceableTurn({ id, ledger, runner, environment }: Session): Promise<Prompt | undefined> {
  const last = ledger.queue.at(-1);
  const prompt = last && !runner.isHanded(last.id) ? await environment.store.prompt(id, last.id) : undefined;
  const full = ledger.queue.length >= LIMITS.queueLength;
  return prompt?.turn && (full || !prompt.turn.addressed) ? prompt : undefined;
}
