/** A terminal that holds a session, and the owner's ways to end that. */

import { COMMANDS, type Params } from "../../../protocol/commands.ts";
import { PierError } from "../../../protocol/errors.ts";
import { assertCanIn } from "../../access/can.ts";
import { tidyLabel } from "../../access/principal.ts";
import { OWNER_TOKEN } from "../../common/scope.ts";
import { planEmpty } from "../../session/index.ts";
import { UNKEYED } from "../../store/receipts.ts";
import { type Context, changing, command, inSession, thenFollow } from "../define.ts";

/** The version of pi's session format in which Pier stores entries. */
const FORMAT = 3;

const HOLD = { role: "owner" } as const;

export const HOLDING = {
  hold: command(COMMANDS.hold, {
    ...HOLD,
    routing: "direct",
    mayBeMissing: true,
    async run(params, context) {
      const { sessions, actor, principal } = context;
      const { session: id, holder, machine, from } = params;
      await createIfMissing(params, context);
      // Somebody else may have made it first.
      await assertCanIn(principal, HOLD, id);
      await assertIsOwn(id, context);
      const hold = { id: holder, by: actor, machine: tidyLabel(machine), drivers: [] };
      const result = await sessions.use(id, ({ outside }) => outside.hold(hold));
      // That session may have been deleted, and the hold does not depend on it.
      if (from && !result.waitsFor) await announceMove(from, id, context).catch(() => {});
      return result;
    },
  }),
  missingEntries: command(COMMANDS.missingEntries, {
    role: "owner",
    routing: "direct",
    bulky: true,
    async run({ session, ids }, { store }) {
      const stored = new Set(await store.storedEntries(session, ids));
      return { ids: ids.filter((id) => !stored.has(id)) };
    },
  }),
  report: command(COMMANDS.report, {
    role: "owner",
    routing: "direct",
    repeatable: true,
    run: inSession(async ({ outside }, report) => ({ held: await outside.report(report) })),
  }),
  pollHold: command(COMMANDS.pollHold, {
    role: "owner",
    routing: "direct",
    repeatable: true,
    run: ({ session: id, holder }, { sessions, routing }) =>
      sessions.use(id, async (session) => ({
        ...(await session.outside.poll(holder)),
        viewers: routing.countViewers(session),
      })),
  }),
  takePrompt: command(COMMANDS.takePrompt, {
    role: "owner",
    routing: "direct",
    run: inSession(async ({ outside }, { holder, id }) => ({ prompt: await outside.takePrompt(holder, id) })),
  }),
  release: command(COMMANDS.release, {
    role: "owner",
    routing: "direct",
    run: thenFollow(changing(({ outside }, { holder }) => outside.release(holder))),
  }),
  takeOver: command(COMMANDS.takeOver, {
    role: "owner",
    routing: "ordered",
    run: thenFollow(changing(({ outside }, _, command) => outside.takeOver(command))),
  }),
  chooseBranch: command(COMMANDS.chooseBranch, {
    role: "owner",
    routing: "ordered",
    run: changing(({ outside }, { branch }, command) => outside.chooseBranch(command, branch)),
  }),
};

/** The session's owner could read what the terminal adds, and run commands on its machine. */
async function assertIsOwn(id: string, { store, actor }: Context): Promise<void> {
  const owner = (await store.sharing([id])).get(id)?.owner ?? OWNER_TOKEN;
  if (owner === OWNER_TOKEN || owner === actor.user) return;
  throw new PierError("forbidden", "This session is somebody else's, so only their terminal can hold it. Fork it.");
}

async function announceMove(from: string, to: string, { sessions, principal }: Context): Promise<void> {
  await assertCanIn(principal, HOLD, from);
  await sessions.use(from, ({ room }) => room.announceMove(to));
}

async function createIfMissing({ session: id, header, from, forked }: Params<"hold">, context: Context): Promise<void> {
  const { sessions, store } = context;
  if (header && header.version !== FORMAT) {
    throw new PierError(
      "bad_file",
      `This pi writes sessions of format ${header.version}, and Pier reads format ${FORMAT}.`,
    );
  }
  if (!header || (await store.read(id))) return;
  // The id becomes the name of folders in the data directory.
  if (!/^\w[\w.-]*$/.test(id)) {
    throw new PierError("invalid_request", "A session's id may hold only letters, digits, dots and dashes.");
  }
  const fields = { ...header, id, ...(forked && { parentSession: from }) };
  await sessions.create({ ...UNKEYED, by: context.actor }, async (deps) => planEmpty(deps, fields));
}
