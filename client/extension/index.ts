/** `pi-pier/extension`: makes pi's own terminal and Pier's browsers two views of one session. */

import type { ExtensionAPI, ExtensionContext, ExtensionEvent } from "@earendil-works/pi-coding-agent";
import { NOTICE, type Notice, PROMPT_MARKER, type PromptMarker } from "../../local/pier-entries.ts";
import type { Connection } from "./connection.ts";
import { processState } from "./process-state.ts";
import { drawNotice, drawSender } from "./screen.ts";

const OBSERVED = [
  ...["input", "agent_start", "agent_settled", "turn_end", "message_start", "message_update", "message_end"],
  ...["tool_execution_start", "tool_execution_update", "tool_execution_end", "model_select", "thinking_level_select"],
  ...["session_before_compact", "session_compact", "session_compact_failed", "session_tree", "session_info_changed"],
];

const VERBS = ["off", "share", "share driver", "allow", "deny"];

export default function pier(api: ExtensionAPI): void {
  const shared = processState(import.meta.url);
  if (shared.copy !== import.meta.url) return;
  let connection: Connection | undefined;

  /** The rest of the extension, with the client library, is loaded only for somebody who uses it. */
  async function load(context: ExtensionContext): Promise<Connection> {
    const { Connection } = await import("./connection.ts");
    connection ??= new Connection({ api, context }, shared);
    return connection;
  }

  api.registerFlag("pier", { type: "boolean", description: "Connect each session to Pier" });
  api.registerFlag("pier-holder", { type: "string", description: "Set by pier pi --session" });
  api.registerFlag("pier-approvals", { type: "string", description: "Set by pier pi --session" });
  api.registerEntryRenderer<Partial<PromptMarker>>(PROMPT_MARKER, (entry, _, theme) => drawSender(entry, theme));
  api.registerEntryRenderer<Partial<Notice>>(NOTICE, (entry, _, theme) => drawNotice(entry, theme));
  api.registerCommand("pier", {
    description: "Show this session in Pier's browsers",
    getArgumentCompletions: (typed) =>
      VERBS.filter((verb) => verb.startsWith(typed) && verb !== typed).map((value) => ({ value, label: value })),
    handler: async (text, context) => {
      if (context.mode === "tui") await (await load(context)).command(text);
      else context.ui.notify("/pier works only in pi's own terminal.", "warning");
    },
  });

  api.on("session_start", async (event, context) => {
    if (context.mode !== "tui") return;
    const taken = shared.isOn === undefined ? takenSession(api) : {};
    shared.isOn ??= api.getFlag("pier") === true;
    if (shared.isOn) (await load(context)).start(event, taken);
  });
  api.on("session_shutdown", (event) => connection?.shutDown(event));
  api.on("agent_start", () => connection?.hideLink());
  api.on("tool_call", (call) => connection?.hold?.mirror.approvals.vet(call));

  // pi's types have one overload for each event, so they cannot express one handler for many.
  const on = api.on as (name: string, handler: (event: ExtensionEvent) => Promise<void> | undefined) => void;
  for (const name of OBSERVED) on(name, (event) => connection?.hold?.mirror.observe(event));
}

function takenSession(api: ExtensionAPI): Parameters<Connection["start"]>[1] {
  const holder = api.getFlag("pier-holder");
  if (typeof holder !== "string") return {};
  return { holder, approvals: api.getFlag("pier-approvals") === "ask" ? "ask" : "off" };
}
