/** Listing, making and deleting sessions. */

import { COMMANDS } from "../../../protocol/commands.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { type Deps, planFork, planNew, planSibling, type SessionPlan, search } from "../../session/index.ts";
import { acknowledged, type Context, command, internal, type Target } from "../define.ts";
import { inGuestTurn } from "../guest-turns.ts";
import { making } from "./worktrees.ts";

export const MANAGING = {
  list: command(COMMANDS.list, {
    role: "viewer",
    routing: "direct",
    bulky: true,
    run: (filter, { sessions, principal }) => sessions.list({ ...filter, only: principal.only }),
  }),
  search: command(COMMANDS.search, {
    role: "viewer",
    routing: "direct",
    bulky: true,
    async run(params, { store, sessions, principal }) {
      const query = { ...params, session: principal.only ?? params.session };
      const { hits, next } = await inGuestTurn(principal, "search", () => search(store, query));
      const forGuest = principal.only !== undefined;
      return { hits: hits.map((hit) => ({ ...hit, session: sessions.current(hit.session, forGuest) })), next };
    },
  }),
  models: command(COMMANDS.models, {
    role: "owner",
    forAllowedDrivers: true,
    routing: "direct",
    async run({ session }, { sessions, store }) {
      const isHeld = session !== undefined && (await store.read(session))?.state.hold;
      if (isHeld) return { models: await sessions.use(session, ({ outside }) => outside.models()) };
      return { models: (await sessions.models(session)).map(({ model }) => model) };
    },
  }),
  /** The same list as `models`, in pi's own JSON. */
  piModels: internal({
    role: "owner",
    routing: "direct",
    async run({ session }: Partial<Target>, { sessions }) {
      return (await sessions.models(session)).map(({ model, json }) => ({
        json,
        thinkingLevels: model.thinkingLevels,
      }));
    },
  }),
  diagnose: command(COMMANDS.diagnose, {
    role: "owner",
    routing: "local",
    async run(_, { sessions, workers, sandboxRules, sandboxes }) {
      // Read first, since loading the extensions takes a worker.
      const status = workers?.status() ?? null;
      const [extensionErrors, problem] = await Promise.all([
        sessions.extensionErrors(),
        sandboxes().then((service) => service.findProblem(), messageOf),
      ]);
      return {
        workers: status,
        extensionErrors,
        sandbox: { required: sandboxRules.required, problem },
      };
    },
  }),
  create: command(COMMANDS.create, {
    role: "owner",
    routing: "direct",
    async run(options, { sessions, workflow, sandboxRules, sandboxes, command }) {
      const isSandboxed = options.sandbox || sandboxRules.required;
      if (isSandboxed) return { session: await (await sandboxes()).create(options, command) };
      if (options.worktree) return { session: await (await making()).create(workflow, options, command) };
      return { session: await sessions.create(command, (deps) => planNew(deps, options)) };
    },
  }),
  /** Makes an empty session that is set up like `session`. */
  createSibling: internal({
    role: "owner",
    routing: "ordered",
    keyed: true,
    run({ session, parent }: Target & { parent: string | undefined }, context) {
      return createFrom(context, (deps) => planSibling(deps, session, parent));
    },
  }),
  fork: command(COMMANDS.fork, {
    role: "owner",
    routing: "ordered",
    async run(params, context) {
      if (params.worktree) return { session: await (await making()).fork(context.workflow, params, context.command) };
      const { session, item, before = false, name } = params;
      const point = item === undefined ? undefined : { entry: item, before };
      return { session: await createFrom(context, (deps) => planFork(deps, session, point, name)) };
    },
  }),
  delete: command(COMMANDS.delete, {
    role: "owner",
    routing: "direct",
    run: acknowledged(({ session }, { sessions, tokens, command }) =>
      sessions.delete(command, session, () => tokens.sessionDeleted(session)),
    ),
  }),
};

/** Makes a session that is planned after another. If that has a sandbox, this one gets a copy. */
function createFrom(
  { sessions, sandboxes, command }: Context,
  plan: (deps: Deps) => Promise<SessionPlan>,
): Promise<string> {
  return sessions.create(command, async (deps) => {
    const planned = await plan(deps);
    const sandbox = planned.choices?.sandbox;
    return sandbox ? (await sandboxes()).withOwnClone(planned, sandbox) : planned;
  });
}
