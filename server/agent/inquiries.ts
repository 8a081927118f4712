/** Answers the commands of pi's RPC whose answers are in pi's own terms. */

import type { AgentSession, SessionTreeNode } from "@earendil-works/pi-coding-agent";
import { PierError } from "../../protocol/errors.ts";
import type { Adjustment, Inquiry } from "../session/agent.ts";
import type { Tuning } from "../store/store.ts";
import { toJson } from "./json.ts";
import { type Models, nameOf } from "./models.ts";
import { commandsOf } from "./slash-commands.ts";

export function inquire(session: AgentSession, inquiry: Inquiry): string {
  const leafId = session.sessionManager.getLeafId();
  switch (inquiry.type) {
    case "get_state":
      return toJson(stateOf(session, inquiry.forGuest));
    case "get_messages":
      return toJson({ messages: session.messages });
    case "get_entries":
      return toJson({ entries: entriesSince(session, inquiry.since), leafId });
    case "get_tree":
      return `{"tree":${treeToJson(session.sessionManager.getTree())},"leafId":${toJson(leafId)}}`;
    case "get_leaf":
      return toJson({ leafId });
    case "get_fork_messages":
      return toJson({ messages: session.getUserMessagesForForking() });
    case "get_last_assistant_text":
      return toJson({ text: session.getLastAssistantText() });
    case "get_session_stats":
      return toJson(session.getSessionStats());
    case "get_available_thinking_levels":
      return toJson({ levels: session.getAvailableThinkingLevels() });
    case "get_commands":
      return toJson({ commands: commandsOf(session) });
  }
}

export async function adjust(session: AgentSession, models: Models, adjustment: Adjustment): Promise<string> {
  const available = await models.available();
  switch (adjustment.type) {
    case "set_model": {
      const name = nameOf({ provider: adjustment.provider, id: adjustment.modelId });
      const model = available.find((candidate) => nameOf(candidate) === name);
      if (!model) throw new PierError("unknown_model", `Model not found: ${name}`);
      await session.setModel(model);
      return toJson(model);
    }
    // pi's own cycle would pass through the demo.
    case "cycle_model": {
      const current = available.findIndex((candidate) => session.model && nameOf(candidate) === nameOf(session.model));
      const next = (current + 1) % available.length;
      const model = available[next];
      if (!model || next === current) return "null";
      await session.setModel(model);
      return toJson({ model, thinkingLevel: session.thinkingLevel, isScoped: false });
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

function stateOf(session: AgentSession, forGuest: boolean): object {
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

/** The tree has a level for each entry, so `JSON.stringify` overflows the stack at a few thousand. */
function treeToJson(roots: SessionTreeNode[]): string {
  const parts = ["["];
  const levels = [{ nodes: roots, done: 0 }];
  for (let level = levels.at(-1); level; level = levels.at(-1)) {
    const node = level.nodes[level.done++];
    if (node) {
      const { children, ...own } = node;
      parts.push(level.done > 1 ? "," : "", toJson(own).slice(0, -1), ',"children":[');
      levels.push({ nodes: children, done: 0 });
    } else {
      levels.pop();
      parts.push(levels.length > 0 ? "]}" : "]");
    }
  }
  return parts.join("");
}
