import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { LIMITS } from "../../../protocol/index.ts";
import { startServer } from "../../support/pier.ts";
import { query, watchQueries } from "../../support/store.ts";
import { addMember } from "../../support/team.ts";
import { seedTeam } from "../../support/team-data.ts";

test("among 200 people and 10,000 sessions, a list reads only indexes of its own, and its pages have each session once", async () => {
  const host = await startServer();
  const admin = await host.connect();
  await admin.create();
  const ann = await addMember(admin, host, "Ann");
  const db = new DatabaseSync(join(host.dataDir, "pier.db"), { timeout: 10_000 });
  await seedTeam((sql) => db.exec(sql), { people: 200, sessions: 10_000, member: ann.id }).finally(() => db.close());

  const watch = watchQueries();
  await Promise.all([ann.list(), admin.list()]);
  const { plans } = watch.stop(host);
  const ways = plans
    .filter((step) => /^(SCAN|SEARCH) (sessions|shares)/.test(step))
    .map((step) => /INDEX (\w+)/.exec(step)?.[1]);
  expect(new Set(ways)).toEqual(
    new Set(["sessions_by_user", "sessions_of_team", "shares_by_user", "sqlite_autoindex_sessions_1"]),
  );

  const seen = [];
  for (let page = await ann.list(); ; page = await ann.list({ cursor: page.next })) {
    seen.push(...page.sessions.map(({ id }) => id));
    if (page.next === null) break;
  }
  const hers = `user_id = ? or team_role is not null or id in (select session_id from shares where user_id = ?)`;
  const expected = query(
    host,
    `select id from sessions where ${hers} order by updated_at desc, id desc`,
    ann.id,
    ann.id,
  );
  expect(seen).toEqual(expected.map(({ id }) => id));
  expect(seen.length).toBeGreaterThan(10 * LIMITS.listSessions);
});
