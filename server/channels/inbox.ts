/** Stores a message in its conversation and, in the same transaction, queues the turn that it calls for. */

import { messageOf } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { tidyLabel } from "../access/principal.ts";
import { hash } from "../common/bytes.ts";
import { newId } from "../common/ids.ts";
import type { Change, Chat, Prompt } from "../common/state.ts";
import { type Admitted, type Deps, type Scheduler, type Session, toQueued } from "../session/index.ts";
import { type Waking, wakingBy } from "./activation.ts";
import { BACKLOG, promptFor } from "./agent/prompts.ts";
import { obey } from "./commands.ts";
import type { Incoming } from "./incoming.ts";
import type { ChannelOptions, Ingested } from "./plugin.ts";
import { Draft, excerpt, find, findOne, type Kinds, messageTag } from "./records.ts";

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
  deps: Deps,
  session: Session,
  options: ChannelOptions,
  plugin: string,
  message: Incoming,
): Promise<Ingested> {
  let duplicate = true;
  // Platforms repeat an event with small differences, so only the event's id decides whether it is a repeat.
  const outcome = await session.admit({ key: `event ${hash(message.id)}`, content: "event" }, async (admitted) => {
    duplicate = false;
    // A conversation that was exported, deleted and imported again has the tools of an ordinary session.
    if (!admitted.state.chat) await admitted.unloadAgent();
    if (!admitted.state.chat) await admitted.commit(() => ({ state: { chat: newChat(plugin, message) } }));
    return storeMessage(deps, admitted, options, message);
  });
  return { session: session.id, outcome: outcome as Ingested["outcome"], duplicate };
}

/** Starts the turns that wait because the agent could not be loaded. Throws if the agent still cannot be loaded. */
export async function retryStalled(admitted: Admitted): Promise<undefined> {
  if (!admitted.state.chat?.stalled) return;
  const unstalled = (): Chat => ({ ...(admitted.state.chat as Chat), stalled: false });
  if (admitted.state.paused === "failed" && !admitted.capReached) {
    await admitted.commitWithAgent((scheduler) => {
      const going = scheduler.proceed(admitted.state.interruption?.midTurn ?? false);
      return { state: { ...going, chat: unstalled() } };
    });
  } else {
    await admitted.commit(() => ({ state: { chat: unstalled() } }));
  }
}

async function storeMessage(
  deps: Deps,
  admitted: Admitted,
  options: ChannelOptions,
  message: Incoming,
): Promise<Ingested["outcome"]> {
  const target = await targetOf(deps, admitted.id, options, message);
  const waking = wakingIn(deps, admitted.state.chat as Chat, options, message, target?.own ?? false);
  const loaded = waking && (await loadAgentOrSayWhy(admitted));

  let result: Ingested["outcome"] = "stored";
  await admitted.commit(async (scheduler) => {
    const draft = new Draft(admitted.id, admitted.state.chat as Chat, deps.clock.now());
    const { chat } = draft;
    const { conversation, parts, ...said } = message;
    if (await obey(deps.store, options, draft, message)) result = "command";
    else if (waking) result = "woke";

    const attachments = parts.map((part) => draft.attach(part));
    const record = { ...said, parts: attachments, outcome: result, repliedTo: target?.said };
    const number = draft.add("message", message.id, record, messageTag(admitted.id, message.transportMessageId));
    const own = message.sender.id === options.bot.id;
    if (own) draft.add("spoken", message.transportMessageId, excerpt(message.text));
    else chat.lastReply &&= { ...chat.lastReply, since: chat.lastReply.since + 1 };
    if (result !== "woke") return draft.over({ receipt: admitted.receipt(result) });

    const queueing = await queueTurn(deps, admitted, options, chat, record, waking);
    chat.seen = number;
    const change = startOrStall(admitted, chat, queueing, loaded ? scheduler : undefined);
    return draft.over({ ...change, receipt: admitted.receipt(result) });
  });
  return result;
}

/** Says whether the agent is loaded. */
async function loadAgentOrSayWhy(admitted: Admitted): Promise<boolean> {
  try {
    await admitted.loadAgent();
    return true;
  } catch (error) {
    const text = `The conversation cannot run, and Pier will keep trying: ${messageOf(error)}`;
    if (!admitted.state.chat?.stalled) await admitted.append([{ type: "notice", code: "run_failed", text }]);
    return false;
  }
}

/** The message that the incoming message replies to, if Pier has it. */
async function targetOf(
  { store }: Deps,
  id: string,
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
  deps: Deps,
  { activation, lastReply, conversation }: Chat,
  { bot, defaultGroupActivation = "mention" }: ChannelOptions,
  message: Incoming,
  repliesToBot: boolean,
): Waking {
  const now = deps.clock.now();
  const context = { bot, activation: activation ?? defaultGroupActivation, repliesToBot, lastReply, now };
  return wakingBy({ ...message, conversation }, context);
}

/** The change that puts the message's turn in the queue. */
async function queueTurn(
  deps: Deps,
  admitted: Admitted,
  { bot }: ChannelOptions,
  chat: Chat,
  message: Kinds["message"],
  waking: Waking,
): Promise<Change> {
  const superseded = await replaceableTurn(deps, admitted);
  const since = superseded?.turn?.since ?? chat.seen;
  const backlog = await find(deps.store, {
    kind: "message",
    session: admitted.id,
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
  return { enqueue: { queued: toQueued(prompt, "followUp"), prompt }, dequeue: superseded ? [superseded.id] : [] };
}

/** @param scheduler Absent if the agent could not be loaded. The prompt then waits in the queue. */
function startOrStall({ state, capReached }: Admitted, chat: Chat, change: Change, scheduler?: Scheduler): Change {
  chat.stalled = !scheduler && !state.run && !capReached;
  if (scheduler && !capReached) return scheduler.proceedWith(change, state.interruption?.midTurn ?? false);
  return { ...change, state: state.run ? {} : { paused: capReached ? "capped" : "failed" } };
}

/**
 * The last queued turn, if the new turn should replace it. Replacing keeps a busy group from getting a turn for every
 * message, and lets a full queue still answer the newest message.
 */
async function replaceableTurn({ store }: Deps, admitted: Admitted): Promise<Prompt | undefined> {
  const last = admitted.queue.at(-1);
  const prompt = last && !admitted.isHanded(last.id) ? await store.prompt(admitted.id, last.id) : undefined;
  const full = admitted.queue.length >= LIMITS.queueLength;
  return prompt?.turn && (full || !prompt.turn.addressed) ? prompt : undefined;
}
