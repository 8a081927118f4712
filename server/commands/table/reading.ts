/** Reading a session. */

import { COMMANDS } from "../../../protocol/commands.ts";
import type { Inquiry } from "../../common/port/pi-rpc.ts";
import type { Listener } from "../../common/session-events.ts";
import { chunk, findSession, headerFor, history, siblings, tree } from "../../session/index.ts";
import { command, inSession, internal, type Target } from "../define.ts";

type Asking = Target & { inquiry: Inquiry };

export const READING = {
  history: command(COMMANDS.history, {
    role: "viewer",
    routing: "direct",
    bulky: true,
    run: async (params, { store }) => ({ items: await history(store, params) }),
  }),
  fetch: command(COMMANDS.fetch, {
    role: "viewer",
    routing: "direct",
    bulky: true,
    async run(params, { store, sessions }) {
      return { data: (await sessions.dialogChunk(params)) ?? (await chunk(store, params)) };
    },
  }),
  tree: command(COMMANDS.tree, {
    role: "viewer",
    routing: "direct",
    bulky: true,
    run: (params, { store }) => tree(store, params),
  }),
  siblings: command(COMMANDS.siblings, {
    role: "viewer",
    routing: "direct",
    bulky: true,
    run: async (params, { store }) => ({ groups: await siblings(store, params) }),
  }),
  readQueued: command(COMMANDS.readQueued, {
    role: "driver",
    routing: "direct",
    bulky: true,
    async run({ session, id }, { store }) {
      const { text, images } = await store.prompt(session, id);
      return { text, images };
    },
  }),
  commands: command(COMMANDS.commands, {
    role: "driver",
    routing: "direct",
    run: inSession(async (session) => ({ commands: await session.slashCommands() })),
  }),
  /** One snapshot, without attaching. */
  read: internal({
    role: "viewer",
    routing: "direct",
    async run({ session }: Target, { sessions, routing }) {
      const read = await sessions.peek(session, (loaded) => loaded.read());
      const { problemCode, cwd } = read.snapshot;
      const runsElsewhere = problemCode === "bad_directory" && (await routing.hasDirectoryElsewhere(cwd));
      return runsElsewhere ? { ...read, snapshot: { ...read.snapshot, problem: null, problemCode: null } } : read;
    },
  }),
  /** The first line of the session's file. */
  header: internal({
    role: "viewer",
    routing: "direct",
    async run({ session }: Target, { store, principal }) {
      const stored = await findSession(store, session);
      return { json: headerFor(stored, principal.only !== undefined), createdAt: stored.createdAt };
    },
  }),
  /** Subscribes to the session's raw events. */
  listen: internal({
    role: "viewer",
    routing: "direct",
    run: inSession((session, { listener }: Target & { listener: Listener }) => session.listen(listener)),
  }),
  outcome: internal({
    role: "viewer",
    routing: "direct",
    run: inSession((session, { prompt }: Target & { prompt: string }) => session.outcomeOf(prompt)),
  }),
  /** One of pi's RPC queries, answered in pi's JSON. */
  inquire: internal({
    role: "viewer",
    routing: "direct",
    async run({ session, inquiry }: Asking, { sessions }) {
      const pieces = await sessions.peek(session, (loaded) => loaded.inquire(inquiry));
      return pieces.join("");
    },
  }),
  /**
   * Like `inquire`, for an answer that grows with the session. If another node owns the session, the answer is built
   * from the store instead of being fetched from that node.
   */
  inquireAtLength: internal({
    role: "viewer",
    routing: "direct",
    run({ session, inquiry }: Asking, { sessions }) {
      return sessions.peekOrCopy(session, (loaded) => loaded.inquire(inquiry));
    },
  }),
};
