/** Answers pi's RPC queries for a session whose agent is not loaded. No extension runs, so a viewer may send them. */

import {
  type AgentSession,
  createAgentSession,
  DefaultResourceLoader,
  getAgentDir,
  type ModelRuntime,
  SessionManager,
  type SettingsManager,
} from "@earendil-works/pi-coding-agent";
import pLimit from "p-limit";
import { type Model, ThinkingLevel } from "../../../protocol/snapshot.ts";
import { nextTurn } from "../../common/clock.ts";
import type { Facts, NewSession } from "../../common/entries.ts";
import type { Inquiry } from "../../common/port/pi-rpc.ts";
import type { Tuning } from "../../common/work.ts";
import { unrecorded } from "../patches/unrecorded.ts";
import type { PiModel } from "../setup/models.ts";
import { toJson } from "../transcript/json.ts";
import { restore } from "./restore.ts";
import { inquire, stateOf, tune } from "./rpc-queries.ts";

export interface IdleSession {
  session: NewSession;
  facts: Facts;
  tuning: Tuning;
  entries: AsyncIterable<string[]>;
  /** The message count from an earlier answer, if any. It is all that `get_state` needs from the entries. */
  messageCount?: number | undefined;
  settingsManager: SettingsManager;
  modelRuntime: ModelRuntime;
}

/** Reads run one at a time, since each holds a whole session in memory. */
const reads = pLimit(1);

/** Resolves with the answer's JSON in pieces, and with the count of messages if that is known. */
export async function inquireIdle(
  inquiry: Inquiry,
  idle: IdleSession,
): Promise<{ pieces: string[]; messageCount?: number }> {
  const { session: stored, facts } = idle;
  const withoutEntries = <Value>(use: (session: AgentSession) => Value | Promise<Value>): Promise<Value> =>
    withSession(idle, SessionManager.inMemory(stored.cwd), use);

  switch (inquiry.type) {
    case "get_leaf":
      return { pieces: [toJson({ leafId: facts.leaf })] };
    case "get_available_thinking_levels":
    case "get_commands":
      return { pieces: await withoutEntries((session) => inquire(session, inquiry)) };
    case "get_state": {
      const settings = await withoutEntries((session) => stateOf(session, inquiry.forGuest));
      const messageCount = idle.messageCount ?? (await reads(() => countMessages(idle, inquiry)));
      const state = { ...settings, sessionId: stored.id, sessionName: facts.name ?? undefined, messageCount };
      return { pieces: [toJson(state)], messageCount };
    }
    default:
      return reads(async () => {
        const manager = await restore(stored, facts.leaf, idle.entries, inquiry);
        return { pieces: await withSession(idle, manager, (session) => inquire(session, inquiry)) };
      });
  }
}

async function countMessages({ session, facts, entries }: IdleSession, inquiry: Inquiry): Promise<number> {
  const manager = await restore(session, facts.leaf, entries, inquiry);
  await nextTurn();
  return manager.buildSessionContext().messages.length;
}

async function withSession<Value>(
  { session: { cwd }, facts, tuning, settingsManager, modelRuntime }: IdleSession,
  sessionManager: SessionManager,
  use: (session: AgentSession) => Value | Promise<Value>,
): Promise<Value> {
  const { thinkingLevel } = facts;
  // This loader is never asked to load anything, so no extension runs.
  const resourceLoader = new DefaultResourceLoader({ cwd, agentDir: getAgentDir(), settingsManager });
  const model = facts.model
    ? (modelRuntime.getModel(facts.model.provider, facts.model.id) ?? standInFor(facts.model))
    : undefined;
  const parts = { cwd, sessionManager, settingsManager, modelRuntime, resourceLoader, thinkingLevel, model };
  // Each of pi's steps blocks the thread for a time that grows with the context, so let other work run between them.
  await nextTurn();
  const { session } = await unrecorded(sessionManager, () => createAgentSession(parts));
  try {
    await nextTurn();
    tune(session, tuning);
    return await use(session);
  } finally {
    session.dispose();
  }
}

/** For a model that only an extension knows. It holds what is stored of the model, and is never called. */
function standInFor({ provider, id, name, contextWindow, thinkingLevels }: Model): PiModel {
  const levels = ThinkingLevel.enum.map((level) => [level, thinkingLevels.includes(level) ? level : null]);
  return {
    ...{ provider, id, name, contextWindow, api: "", baseUrl: "", input: ["text"], maxTokens: 0 },
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
    reasoning: thinkingLevels.some((level) => level !== "off"),
    thinkingLevelMap: Object.fromEntries(levels),
  };
}
