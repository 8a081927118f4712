/** Accounts, and sharing with the people who have one. All of it is in the store, so any node can answer. */

import type { Static, TObject } from "typebox";
import { COMMANDS } from "../../../protocol/commands.ts";
import type { Level } from "../../access/can.ts";
import type { Accounts } from "../../accounts/index.ts";
import type { Route } from "../caller.ts";
import { type CommandEntry, type Context, command } from "../define.ts";

function ofAccounts<Input extends TObject, Output extends TObject>(
  schemas: { params: Input; result: Output },
  { role, bulky = false, routing = "local" }: { role: Level; bulky?: boolean; routing?: Route["routing"] },
  action: (accounts: Accounts, params: Static<Input>, context: Context) => Promise<Static<Output>>,
): CommandEntry<Static<Input>, Static<Output>> {
  return command(schemas, {
    role,
    bulky,
    routing,
    run: async (params, context) => action(await context.accounts.load(), params, context),
  });
}

const [ADMIN, OWNER] = [{ role: "admin" }, { role: "owner" }] as const;

export const ACCOUNTS = {
  users: ofAccounts(COMMANDS.users, { ...ADMIN, bulky: true }, ({ users }) => users.list()),
  addUser: ofAccounts(COMMANDS.addUser, ADMIN, async ({ users }, params, { command }) => ({
    user: await users.add(params, command),
  })),
  changeUser: ofAccounts(COMMANDS.changeUser, ADMIN, async ({ users }, params, { command }) => ({
    user: await users.change(params, command),
  })),
  removeUser: ofAccounts(COMMANDS.removeUser, ADMIN, async ({ users }, { user }, { command }) => {
    await users.remove(user, command);
    return {};
  }),
  listDomain: ofAccounts(COMMANDS.listDomain, ADMIN, async ({ users }, params, { command }) => {
    await users.listDomain(params, command);
    return {};
  }),
  unlistDomain: ofAccounts(COMMANDS.unlistDomain, ADMIN, async ({ users }, { domain }, { command }) => {
    await users.unlistDomain(domain, command);
    return {};
  }),
  inviteUser: ofAccounts(COMMANDS.inviteUser, ADMIN, async ({ signIns }, { user }, context) => {
    const { base, networkBase = null, principal, command } = context;
    return { ...(await signIns.invite(principal, user, command)), base, networkBase };
  }),
  createToken: ofAccounts(COMMANDS.createToken, OWNER, ({ signIns }, params, { principal, command }) =>
    signIns.createToken(principal, params, command),
  ),
  people: ofAccounts(COMMANDS.people, { ...OWNER, bulky: true }, async ({ shares }, _, { principal }) => ({
    people: await shares.people(principal),
  })),
  shareWith: ofAccounts(
    COMMANDS.shareWith,
    { ...OWNER, routing: "ordered" },
    async ({ shares }, params, { principal, command }) => {
      await shares.put(principal, params, command);
      return {};
    },
  ),
  shares: command(COMMANDS.shares, {
    ...OWNER,
    routing: "local",
    run: async ({ session }, { store }) => ({ shares: await store.shares(session) }),
  }),
  usage: ofAccounts(COMMANDS.usage, { ...OWNER, bulky: true }, (accounts, { month }, { principal }) =>
    accounts.usage(principal, month),
  ),
  audit: command(COMMANDS.audit, {
    ...ADMIN,
    routing: "local",
    bulky: true,
    run: ({ cursor }, { store }) => store.auditEvents(cursor),
  }),
};
