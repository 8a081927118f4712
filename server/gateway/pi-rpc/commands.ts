/** The commands of pi's RPC, each in terms of the command table, which checks the caller's role. */

import Type from "typebox";
import { PierError } from "../../../protocol/errors.ts";
import { ThinkingLevel } from "../../../protocol/snapshot.ts";
import { assertCanIn } from "../../access/can.ts";
import { call } from "../../commands/dispatch.ts";
import { hasHost } from "../../commands/member-limits.ts";
import { TABLE } from "../../commands/table/index.ts";
import type { Adjustment, Departure, Inquiry } from "../../common/port/pi-rpc.ts";
import type { Tuning } from "../../common/work.ts";
import { action, command, type Data, type Link, type Long, type RpcCommand } from "./link.ts";
import { RUNNING } from "./running.ts";

const text = Type.String();
const mode = Type.Enum(["all", "one-at-a-time"]);
const enabled = Type.Boolean();

const ASKING: Record<string, RpcCommand> = {
  get_state: command({}, async (link, _, session) => {
    const state = JSON.parse(await inquire(link, { type: "get_state", forGuest: !hasHost(link) }));
    const { phase, queue, run } = (await call(link, "read", { session })).snapshot;
    const isStreaming = state.isStreaming || (run !== null && phase !== "compacting");
    return JSON.stringify({ ...state, isStreaming, pendingMessageCount: queue.filter(({ handed }) => !handed).length });
  }),
  get_messages: command({}, (link) => inquireAtLength(link, { type: "get_messages" })),
  get_entries: command({ since: Type.Optional(text) }, (link, { since }) =>
    inquireAtLength(link, { type: "get_entries", since }),
  ),
  get_tree: command({}, (link) => inquireAtLength(link, { type: "get_tree" })),
  get_fork_messages: command({}, (link) => inquireAtLength(link, { type: "get_fork_messages" })),
  get_last_assistant_text: command({}, (link) => inquire(link, { type: "get_last_assistant_text" })),
  get_session_stats: command({}, (link) => inquire(link, { type: "get_session_stats" })),
  get_available_thinking_levels: command({}, (link) => inquire(link, { type: "get_available_thinking_levels" })),
  get_commands: command({}, async (link, _, session) => {
    // Only a loaded agent has commands, and this call loads the agent.
    await call(link, "commands", { session });
    return inquire(link, { type: "get_commands" });
  }),
  get_available_models: command({}, async (link, _, session) => {
    const models = await call(link, "piModels", { session });
    return `{"models":[${models.map(({ json }) => json).join(",")}]}`;
  }),
};

const SETTING: Record<string, RpcCommand> = {
  set_model: command({ provider: text, modelId: text }, (link, { provider, modelId }) =>
    adjust(link, { type: "set_model", provider, modelId }),
  ),
  cycle_model: command({}, (link) => adjust(link, { type: "cycle_model" })),
  set_thinking_level: action({ level: ThinkingLevel }, (link, { level }) =>
    adjust(link, { type: "set_thinking_level", level }),
  ),
  cycle_thinking_level: command({}, (link) => adjust(link, { type: "cycle_thinking_level" })),
  set_steering_mode: action({ mode }, (link, fields) => tune(link, { steeringMode: fields.mode })),
  set_follow_up_mode: action({ mode }, (link, fields) => tune(link, { followUpMode: fields.mode })),
  set_auto_compaction: action({ enabled }, (link, fields) => tune(link, { autoCompaction: fields.enabled })),
  set_auto_retry: action({ enabled }, (link, fields) => tune(link, { autoRetry: fields.enabled })),
  set_session_name: action({ name: text }, async (link, { name }, session) => {
    if (name.trim() === "") throw new PierError("invalid_request", "Session name cannot be empty");
    await call(link, "rename", { session, name });
  }),
  export_html: command({ outputPath: Type.Optional(text) }, async (link, { outputPath }, session) => {
    const path = await call(link, "saveHtml", { session, path: outputPath ?? `pi-session-${session}.html` });
    return JSON.stringify({ path });
  }),
};

const MOVING: Record<string, RpcCommand> = {
  new_session: command({ parentSession: Type.Optional(text) }, (link, { parentSession: parent }, session) =>
    move(link, { type: "session_before_switch", reason: "new" }, () =>
      call(link, "createSibling", { session, parent }),
    ),
  ),
  switch_session: command({ sessionPath: text }, (link, { sessionPath: path }, session) =>
    move(link, { type: "session_before_switch", reason: "resume", targetSessionFile: path }, async () => {
      const isId = await call(link, "header", { session: path }).then(Boolean, () => false);
      return isId ? path : (await call(link, "importFile", { session, path })).session;
    }),
  ),
  fork: command({ entryId: text }, async (link, { entryId }, session) => {
    await assertCanIn(link.principal, TABLE.fork, session);
    const { messages } = JSON.parse(await inquire(link, { type: "get_fork_messages" }));
    const prompt = (messages as { entryId: string; text: string }[]).find((message) => message.entryId === entryId);
    if (!prompt) throw new PierError("not_found", "Invalid entry ID for forking");
    return fork(link, entryId, "before", { text: prompt.text });
  }),
  clone: command({}, async (link) => {
    const { leafId } = JSON.parse(await inquire(link, { type: "get_leaf" })) as { leafId: string | null };
    if (!leafId) throw new PierError("invalid_request", "Cannot clone session: no current entry selected");
    return fork(link, leafId, "at");
  }),
};

export const RPC_COMMANDS = new Map(Object.entries({ ...RUNNING, ...ASKING, ...SETTING, ...MOVING }));

function inquire(link: Link, inquiry: Inquiry): Promise<string> {
  return call(link, "inquire", { session: link.subscription.session, inquiry });
}

async function inquireAtLength(link: Link, inquiry: Inquiry): Promise<Long> {
  return { long: () => call(link, "inquireAtLength", { session: link.subscription.session, inquiry }) };
}

function adjust(link: Link, adjustment: Adjustment): Promise<string> {
  return call(link, "adjust", { session: link.subscription.session, adjustment });
}

function tune(link: Link, tuning: Tuning): Promise<void> {
  return call(link, "tune", { session: link.subscription.session, tuning });
}

function fork(link: Link, entryId: string, position: "before" | "at", data?: object): Promise<Data> {
  const point = { session: link.subscription.session, item: entryId, before: position === "before" };
  const make = async (): Promise<string> => (await call(link, "fork", point)).session;
  return move(link, { type: "session_before_fork", entryId, position }, make, data);
}

/** Moves only this connection. The session that it leaves keeps running for its other clients. */
async function move(link: Link, departure: Departure, find: () => Promise<string>, data?: object): Promise<Data> {
  if (!(await call(link, "mayLeave", { session: link.subscription.session, departure })))
    return JSON.stringify({ cancelled: true });
  await link.moveTo(await find());
  return JSON.stringify({ ...data, cancelled: false });
}
