/** Changing how a session is set up. */

import { COMMANDS } from "../../../protocol/commands.ts";
import { withoutAddress } from "../../common/models.ts";
import type { Adjustment, Departure } from "../../common/port/pi-rpc.ts";
import type { Tuning } from "../../common/work.ts";
import { changing, command, inSession, internal, type Target } from "../define.ts";
import { chooseModel, hasHost } from "../member-limits.ts";

export const CONFIGURING = {
  setModel: command(COMMANDS.setModel, {
    role: "owner",
    forAllowedDrivers: true,
    routing: "ordered",
    run: ({ session: id, model }, context) =>
      context.sessions.use(id, async (session) => {
        // A terminal uses its own models and keys.
        const isLimited = context.principal.member?.models && !session.state.hold;
        await session.setModel(context.command, isLimited ? ((await chooseModel(context, model)) ?? model) : model);
        return { revision: session.revision };
      }),
  }),
  setThinkingLevel: command(COMMANDS.setThinkingLevel, {
    role: "owner",
    forAllowedDrivers: true,
    routing: "ordered",
    run: changing((session, { level }, command) => session.setThinkingLevel(command, level)),
  }),
  setDirectory: command(COMMANDS.setDirectory, {
    role: "owner",
    routing: "ordered",
    async run({ session: id, cwd: typed }, { sessions, directories, command }) {
      // If this node lacks the directory, this throws. A cluster then sends the command on to a node that has it.
      const cwd = await directories.resolve(typed);
      return sessions.takeAndUse(id, async (session) => {
        await session.setDirectory(command, cwd);
        return { revision: session.revision };
      });
    },
  }),
  setApprovals: command(COMMANDS.setApprovals, {
    role: "owner",
    routing: "ordered",
    run: changing((session, { approvals }, command) => session.setApprovals(command, approvals)),
  }),
  setSpendingCap: command(COMMANDS.setSpendingCap, {
    role: "owner",
    routing: "ordered",
    run: changing((session, { spendingCap }, command) => session.choose(command, { spendingCap })),
  }),
  setTrust: command(COMMANDS.setTrust, {
    role: "trusted",
    routing: "ordered",
    run: ({ session: id, trusted, remember = false }, { sessions, workflow, command }) =>
      sessions.use(id, async (session) => {
        await session.setTrust(command, trusted, remember);
        if (trusted && session.state.worktree) {
          const { setUp } = await import("../../workflow/worktrees/set-up.ts");
          await setUp(workflow, id, command.by);
        }
        return { revision: session.revision };
      }),
  }),
  rename: command(COMMANDS.rename, {
    role: "owner",
    forAllowedDrivers: true,
    routing: "ordered",
    run: changing((session, { name }, command) => session.rename(command, name)),
  }),
  archive: command(COMMANDS.archive, {
    role: "owner",
    routing: "ordered",
    run: changing((session, { archived }, command) => session.choose(command, { archived })),
  }),
  reload: command(COMMANDS.reload, {
    role: "owner",
    routing: "ordered",
    run: changing((session, _, command) => session.reload(command)),
  }),
  /** Sets or cycles the model or the thinking level by pi's own rules, and answers in pi's JSON. */
  adjust: internal({
    role: "owner",
    routing: "direct",
    async run({ session: id, adjustment }: Target & { adjustment: Adjustment }, context) {
      const answer = await context.sessions.use(id, (session) => session.adjust(adjustment));
      return hasHost(context) ? answer : withoutAddress(answer);
    },
  }),
  /** Changes some of pi's settings for this session. */
  tune: internal({
    role: "owner",
    routing: "direct",
    run: inSession((session, { tuning }: Target & { tuning: Tuning }) => session.tune(tuning)),
  }),
  /** Asks the extensions whether an RPC client may switch to another session. */
  mayLeave: internal({
    role: "owner",
    routing: "direct",
    run: inSession((session, { departure }: Target & { departure: Departure }) => session.permits(departure)),
  }),
};
