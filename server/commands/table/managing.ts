/** Listing, making and deleting sessions. */

import { COMMANDS } from "../../../protocol/commands.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { assertCan } from "../../access/can.ts";
import { type Deps, planFork, planNew, planSibling, type SessionPlan, search } from "../../session/index.ts";
import { acknowledged, assertDirectAccess, audited, type Context, command, internal, type Target } from "../define.ts";
import { inGuestTurn } from "../guest-turns.ts";
import { modelsFor, needsSandbox, withinLimits } from "../member-limits.ts";
import { making } from "./worktrees.ts";

export const MANAGING = {
  list: command(COMMANDS.list, {
    role: "viewer",
    routing: "direct",
    bulky: true,
    run({ user, ...filter }, { sessions, principal }) {
      if (user === undefined) return sessions.list({ ...filter, ...principal.view });
      assertCan(principal, { role: "admin" }, undefined);
      return sessions.list({ ...filter, scope: { owners: [user] } });
    },
  }),
  search: command(COMMANDS.search, {
    role: "viewer",
    routing: "direct",
    bulky: true,
    async run(params, { store, sessions, principal }) {
      const session = principal.only ?? params.session;
      // The caller's part in a session that is named has been checked already.
      const place = session === undefined ? { session, ...principal.view } : { session };
      const { hits, ...rest } = await inGuestTurn(principal, "search", () => search(store, params, place));
      return { hits: hits.map((hit) => ({ ...hit, session: sessions.current(hit.session, principal.view) })), ...rest };
    },
  }),
  models: command(COMMANDS.models, {
    role: "owner",
    forAllowedDrivers: true,
    routing: "direct",
    async run({ session }, context) {
      const { sessions, store } = context;
      const isHeld = session !== undefined && (await store.read(session))?.state.hold;
      if (isHeld) return { models: await sessions.use(session, ({ outside }) => outside.models()) };
      return { models: (await modelsFor(context, session)).map(({ model }) => model) };
    },
  }),
  /** The same list as `models`, in pi's own JSON. */
  piModels: internal({
    role: "owner",
    routing: "direct",
    async run({ session }: Partial<Target>, context) {
      return (await modelsFor(context, session)).map(({ model, json }) => ({
        json,
        thinkingLevels: model.thinkingLevels,
      }));
    },
  }),
  diagnose: command(COMMANDS.diagnose, {
    role: "admin",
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
    async run(params, context) {
      const { sessions, workflow, sandboxes, command, directories } = context;
      const options = context.principal.member ? await withinLimits(params, context) : params;
      if (options.sandbox || needsSandbox(context)) {
        const author = context.principal.member?.limits.gitAuthor;
        return { session: await (await sandboxes()).create(options, command, directories, author) };
      }
      if (options.worktree) return { session: await (await makingFor(context)).create(workflow, options, command) };
      return { session: await sessions.create(command, (deps) => planNew(deps, options)) };
    },
  }),
  /** Makes an empty session that is set up like `session`. */
  createSibling: internal({
    role: "owner",
    routing: "ordered",
    keyed: true,
    run({ session, parent }: Target & { parent: string | undefined }, context) {
      const { directories } = context;
      return createFrom(context, (deps) => planSibling({ ...deps, directories }, session, parent));
    },
  }),
  fork: command(COMMANDS.fork, {
    role: "owner",
    routing: "ordered",
    async run(params, context) {
      if (params.worktree)
        return { session: await (await makingFor(context)).fork(context.workflow, params, context.command) };
      const { session, item, before = false, name } = params;
      const point = item === undefined ? undefined : { entry: item, before };
      return { session: await createFrom(context, (deps) => planFork(deps, session, point, name)) };
    },
  }),
  delete: command(COMMANDS.delete, {
    role: "owner",
    routing: "direct",
    // A deletion whose answer was lost is sent again.
    mayBeMissing: true,
    run: audited(
      acknowledged(({ session }, { sessions, tokens, accounts, command }) =>
        sessions.delete(command, session, () => {
          tokens.sessionDeleted(session);
          accounts.recheckSoon();
        }),
      ),
      ({ session }) => ({ type: "session_deleted", text: "deleted a session", session }),
    ),
  }),
};

/** Making a worktree runs git, and the project's set-up, on the host. */
function makingFor(context: Context): ReturnType<typeof making> {
  assertCan(context.principal, { role: "trusted" }, undefined);
  assertDirectAccess(context);
  return making();
}

/** Makes a session that is planned after another. If that has a sandbox, this one gets a copy. */
function createFrom(
  { sessions, sandboxes, command, principal, directories }: Context,
  plan: (deps: Deps) => Promise<SessionPlan>,
): Promise<string> {
  return sessions.create(command, async (deps) => {
    const planned = await plan(deps);
    const sandbox = planned.choices?.sandbox;
    if (!sandbox) return planned;
    // An admin allows a domain for one session, and could not take it back from copies that they know nothing of.
    const allowedDomains = principal.nonAdmin ? [] : sandbox.allowedDomains;
    return (await sandboxes()).withOwnClone(planned, { ...sandbox, allowedDomains }, directories);
  });
}
