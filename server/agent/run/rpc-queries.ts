/** Answers the commands of pi's RPC whose answers use pi's own data formats. */

import type { AgentSession, SessionTreeNode } from "@earendil-works/pi-coding-agent";
import { PierError } from "../../../protocol/errors.ts";
import { ensureRoom } from "../../common/heap.ts";
import type { Adjustment, Inquiry } from "../../common/port/pi-rpc.ts";
import type { Tuning } from "../../common/work.ts";
import { commandsOf } from "../extensions/slash-commands.ts";
import { DEMO } from "../setup/demo.ts";
import { type Models, nameOf } from "../setup/models.ts";
import { toJson } from "../transcript/json.ts";
import { paced } from "../transcript/pace.ts";

const PIECE_LENGTH = 256 * 1024;

/**
 * Resolves with the answer's JSON, in pieces. A long answer is written a little at a time, from the entries as they
 * were when this was called.
 */
export async function inquire(session: AgentSession, inquiry: Inquiry): Promise<string[]> {
  const leafId = toJson(session.sessionManager.getLeafId());
  const list = (name: string, parts: Iterable<string>, rest = ""): Promise<string[]> =>
    inPieces(`{"${name}":[`, parts, `]${rest}}`);

  switch (inquiry.type) {
    case "get_state":
      return [toJson(stateOf(session, inquiry.forGuest))];
    case "get_messages":
      return list("messages", elementsOf([...session.messages]));
    case "get_entries":
      return list("entries", elementsOf(entriesSince(session, inquiry.since)), `,"leafId":${leafId}`);
    case "get_tree":
      return list("tree", nodesOf(session.sessionManager.getTree()), `,"leafId":${leafId}`);
    case "get_leaf":
      return [`{"leafId":${leafId}}`];
    case "get_fork_messages":
      return list("messages", elementsOf(session.getUserMessagesForForking()));
    case "get_last_assistant_text":
      return [toJson({ text: session.getLastAssistantText() })];
    case "get_session_stats":
      // The working copy is the server's own business, and a guest can ask this.
      return [toJson({ ...session.getSessionStats(), sessionFile: undefined })];
    case "get_available_thinking_levels":
      return [toJson({ levels: session.getAvailableThinkingLevels() })];
    case "get_commands":
      return [toJson({ commands: commandsOf(session) })];
  }
}

export async function adjust(session: AgentSession, models: Models, adjustment: Adjustment): Promise<string> {
  if (adjustment.type.endsWith("_model")) await models.rereadIfValid();
  const available = await models.available();
  switch (adjustment.type) {
    case "set_model": {
      const name = nameOf({ provider: adjustment.provider, id: adjustment.modelId });
      const model = available.find((candidate) => nameOf(candidate) === name);
      if (!model) throw new PierError("unknown_model", `Model not found: ${name}`);
      await session.setModel(model);
      return toJson(model);
    }
    case "cycle_model": {
      const before = session.model;
      let cycled = await session.cycleModel();
      // A runtime that once needed the demo keeps it, but it is not offered beside real models.
      if (cycled?.model.provider === DEMO) cycled = await session.cycleModel();
      return toJson(cycled && cycled.model !== before ? cycled : null);
    }
    case "set_thinking_level":
      session.setThinkingLevel(adjustment.level);
      return "null";
    case "cycle_thinking_level": {
      const level = session.cycleThinkingLevel();
      return toJson(level ? { level } : null);
    }
  }
}

export function tune(session: AgentSession, { steeringMode, followUpMode, autoCompaction, autoRetry }: Tuning): void {
  if (steeringMode) session.setSteeringMode(steeringMode);
  if (followUpMode) session.setFollowUpMode(followUpMode);
  if (autoCompaction !== undefined) session.setAutoCompactionEnabled(autoCompaction);
  if (autoRetry !== undefined) session.setAutoRetryEnabled(autoRetry);
}

export function stateOf(session: AgentSession, forGuest: boolean): object {
  const { model, thinkingLevel, isStreaming, isCompacting, followUpMode, sessionId, sessionName } = session;
  return {
    model: forGuest && model ? { ...model, baseUrl: "", headers: undefined } : model,
    thinkingLevel,
    isStreaming,
    isCompacting,
    steeringMode: session.settingsManager.getSteeringMode(),
    followUpMode,
    sessionId,
    sessionName,
    autoCompactionEnabled: session.autoCompactionEnabled,
    messageCount: session.messages.length,
  };
}

function entriesSince({ sessionManager }: AgentSession, since: string | undefined): object[] {
  const entries = sessionManager.getEntries();
  const index = entries.findIndex(({ id }) => id === since);
  if (since !== undefined && index === -1) throw new PierError("not_found", `Entry not found: ${since}`);
  return entries.slice(index + 1);
}

async function inPieces(start: string, parts: Iterable<string>, end: string): Promise<string[]> {
  const pieces: string[] = [];
  let piece = start;
  await paced(parts, (part) => {
    piece += part;
    if (piece.length < PIECE_LENGTH) return;
    // V8 needs room to flatten the piece into one string, at up to two bytes a character.
    ensureRoom(2 * piece.length);
    pieces.push(piece);
    piece = "";
  });
  return [...pieces, piece + end];
}

function* elementsOf(values: readonly unknown[]): Generator<string> {
  for (const [index, value] of values.entries()) yield (index > 0 ? "," : "") + toJson(value);
}

/** The tree nests one level for each entry, so `JSON.stringify` would overflow the stack at a few thousand entries. */
function* nodesOf(roots: SessionTreeNode[]): Generator<string> {
  const levels = [{ nodes: roots, done: 0 }];
  for (let level = levels.at(-1); level; level = levels.at(-1)) {
    const node = level.nodes[level.done++];
    if (node) {
      const { children, ...own } = node;
      yield `${level.done > 1 ? "," : ""}${toJson(own).slice(0, -1)},"children":[`;
      levels.push({ nodes: children, done: 0 });
    } else {
      levels.pop();
      if (levels.length > 0) yield "]}";
    }
  }
}
