/** The rest of the command table: what HTTP and pi's dialects need, and `/ws` has no name for. */

import { createReadStream } from "node:fs";
import { stat, writeFile } from "node:fs/promises";
import { expandPath } from "../../local/paths.ts";
import { messageOf, PierError } from "../../protocol/errors.ts";
import type { Incoming } from "../channels/incoming.ts";
import type { Adjustment, Departure, Inquiry } from "../session/agent.ts";
import { adjust, tune } from "../session/configuring.ts";
import { planSibling } from "../session/creation.ts";
import { awake } from "../session/driving.ts";
import type { Listener } from "../session/happenings.ts";
import { inquire, listen, outcomeOf } from "../session/listening.ts";
import { findSession } from "../session/reading.ts";
import type { Session } from "../session/session.ts";
import { headerOf, type Tuning } from "../store/store.ts";
import { ask, chatting, type Entry, type Target } from "./entries.ts";

export const FOR_ADAPTERS = {
  read: ask("viewer", async ({ session }: Target, { sessions, cluster }) => {
    const read = await sessions.peek(session, ({ gallery }) => gallery.broadcaster.read());
    const runsElsewhere = read.snapshot.problemCode === "bad_directory" && (await cluster?.whoHas(read.snapshot.cwd));
    return runsElsewhere ? { ...read, snapshot: { ...read.snapshot, problem: null, problemCode: null } } : read;
  }),
  header: ask("viewer", async ({ session }: Target, { store }) => {
    const stored = await findSession(store, session);
    return { json: headerOf(stored), createdAt: stored.createdAt };
  }),
  listen: inSession("viewer", (session, { listener }: Target & { listener: Listener }) => listen(session, listener)),
  outcome: inSession("viewer", (session, { prompt }: Target & { prompt: string }) => outcomeOf(session, prompt)),
  inquire: reading("viewer", (session, { inquiry }: Target & { inquiry: Inquiry }) => inquire(session, inquiry)),
  abortRetry: inSession("driver", ({ runner }) => runner.tenure?.agent.abortRetry()),

  ingest: ask("owner", (params: Target & { plugin: string; message: Incoming }, context) =>
    chatting(context).ingest(params),
  ),
  piModels: ask("owner", (_: object, { sessions }) => sessions.environment.agents.piModels()),
  adjust: inSession("owner", (session, { adjustment }: Target & { adjustment: Adjustment }) =>
    adjust(session, adjustment),
  ),
  tune: inSession("owner", (session, { tuning }: Target & { tuning: Tuning }) => tune(session, tuning)),
  mayLeave: inSession("owner", async (session, { departure }: Target & { departure: Departure }) => {
    // A session that cannot run has no extensions to object.
    const agent = await awake(session).catch(() => undefined);
    return agent?.permits(departure) ?? true;
  }),
  createSibling: ask("owner", ({ session, parent }: Target & { parent: string | undefined }, { sessions, command }) =>
    sessions.create(command, (environment) => planSibling(environment, session, parent)),
  ),

  /** Both take a path on the server, from the directory of `session`. */
  importFile: ask("owner", async ({ session, path }: Target & { path: string }, { store, transfers }) => {
    const file = expandPath(path, (await findSession(store, session)).cwd);
    const found = await stat(file).catch(() => undefined);
    if (!found?.isFile()) throw new PierError("not_found", `There is no session file ${file} on the server.`);
    return transfers.import(createReadStream(file), undefined);
  }),
  saveHtml: ask("owner", async ({ session, path }: Target & { path: string }, { store, transfers }) => {
    const file = expandPath(path, (await findSession(store, session)).cwd);
    await writeFile(file, await transfers.exportHtml(session, false)).catch((cause: unknown) => {
      throw new PierError("bad_file", `Could not write ${file} (${messageOf(cause)}).`, { cause });
    });
    return file;
  }),
};

function inSession<Output, Input extends Target = Target>(
  role: Entry<Input, Output>["role"],
  action: (session: Session, params: Input) => Output | Promise<Output>,
): Entry<Input, Output> {
  return ask(role, (params, { sessions }) => sessions.use(params.session, (session) => action(session, params)));
}

function reading<Output, Input extends Target = Target>(
  role: Entry<Input, Output>["role"],
  action: (session: Session, params: Input) => Output | Promise<Output>,
): Entry<Input, Output> {
  return ask(role, (params, { sessions }) => sessions.peek(params.session, (session) => action(session, params)));
}
