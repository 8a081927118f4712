/** Stores a message in its conversation and, in the same transaction, queues the turn that it calls for. */

import { LIMITS } from "../../protocol/limits.ts";
import { tidyLabel } from "../access/pass.ts";
import { hash } from "../agent/blocks.ts";
import { newId } from "../session/environment.ts";
import { inRunningOrder } from "../session/ledger.ts";
import { toQueued } from "../session/prompts.ts";
import type { Session } from "../session/session.ts";
import type { Tenure } from "../session/tenure.ts";
import type { Change, Chat, Prompt } from "../store/store.ts";
import { type Waking, wakingBy } from "./activation.ts";
import { obey } from "./commands.ts";
import type { Incoming } from "./incoming.ts";
import type { ChannelOptions, Ingested } from "./plugin.ts";
import { Draft, find, findOne, type Kinds } from "./records.ts";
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
    const waking = await wakingIn(session, options, message);
    const tenure =
      waking &&
      (await session
        .wake()
        .catch((err: unknown) => environment.log.warn({ session: session.id, err }, "a conversation cannot run")));

    let result: Ingested["outcome"] = "stored";
    await ledger.commit(async () => {
      const draft = new Draft(session.id, ledger.state.chat as Chat, environment.clock.now());
      const { chat } = draft;
      const { conversation, parts, ...said } = message;
      if (await obey(environment.store, options, draft, message)) result = "command";
      else if (waking && ledger.queue.length < LIMITS.queueLength) result = "woke";

      const record = { ...said, parts: parts.map((part) => draft.attach(part)), outcome: result };
      const number = draft.add("message", message.id, record);
      const own = message.sender.id === options.bot.id;
      if (own) draft.add("spoken", message.transportMessageId, null);
      else chat.lastReply &&= { ...chat.lastReply, since: chat.lastReply.since + 1 };

      const turn =
        result === "woke" ? await queueTurn(session, options, draft, record, waking, tenure || undefined) : {};
      if (result === "woke") chat.seen = number;
      return draft.over({ ...turn, receipt: receiptFor(result) });
    });
    return result;
  });
  return { session: session.id, outcome: outcome as Ingested["outcome"], duplicate };
}

async function wakingIn(
  { id, ledger, environment }: Session,
  options: ChannelOptions,
  message: Incoming,
): Promise<Waking> {
  const { activation, lastReply, conversation } = ledger.state.chat as Chat;
  const { replyToMessageId } = message;
  const repliesToBot =
    replyToMessageId !== undefined && (await findOne(environment.store, id, "spoken", replyToMessageId)) !== undefined;
  const now = environment.clock.now();
  const mode = activation ?? options.defaultGroupActivation ?? "mention";
  return wakingBy({ ...message, conversation }, { bot: options.bot, activation: mode, repliesToBot, lastReply, now });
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
  const superseded = await optionalTurnThatWaits(session);
  const since = superseded?.turn?.since ?? draft.chat.seen;
  const backlog = await find(environment.store, {
    kind: "message",
    session: session.id,
    after: since,
    limit: BACKLOG.messages + 1,
  });
  const earlier = backlog.map(({ value }) => value).filter(({ sender }) => sender.id !== bot.id);

  const addressed = waking === "addressed";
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
  const state = canRun ? runner.proceed(queue, interruption?.midTurn ?? false) : stuck;
  return { enqueue: { queued, prompt }, dequeue: superseded ? [superseded.id] : [], state };
}

/** A later turn can stand in for it, so that a busy group does not get a turn for every message. */
async function optionalTurnThatWaits({ id, ledger, runner, environment }: Session): Promise<Prompt | undefined> {
  const last = ledger.queue.at(-1);
  const prompt = last && !runner.isHanded(last.id) ? await environment.store.prompt(id, last.id) : undefined;
  return prompt?.turn?.addressed === false ? prompt : undefined;
}
