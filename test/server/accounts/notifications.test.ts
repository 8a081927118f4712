import { expect, onTestFinished, test } from "vitest";
import { PUBLIC_RANGES } from "../../../server/notify/https.ts";
import { bash } from "../../support/services/model.ts";
import { startPushService } from "../../support/services/push.ts";
import { query } from "../../support/store.ts";
import { refusal, startTeam } from "../../support/team.ts";
import { ask } from "../../support/views.ts";

test("a push goes to a session's owner and to those it is shared with by name, and counts only their own", async () => {
  const { admin, add, model, host } = await startTeam({ approvals: "ask" });
  const service = await startPushService();
  const [ann, bob, cy] = [await add("Ann"), await add("Bob"), await add("Cy")];
  expect(await refusal(service.subscribe(ann))).toBe("invalid_request");
  PUBLIC_RANGES.push("loopback");
  onTestFinished(() => void PUBLIC_RANGES.pop());
  const [owners, anns, bobs, cys] = await Promise.all([admin, ann, bob, cy].map((client) => service.subscribe(client)));

  model.reply(bash("true"));
  await (await admin.create()).prompt("Wait");
  await owners.gets("waiting");
  const session = await ann.create();
  await ann.team.share(session.id, bob.id, "viewer");
  await ann.team.share(session.id, "team", "viewer");
  await ask(session, "One");
  await Promise.all([anns.gets("finished"), bobs.gets("finished")]);
  expect(anns.received[0].waiting).toBe(0);

  await ann.team.share(session.id, bob.id, null);
  await ask(session, "Two");
  await anns.gets("finished", "finished");
  await expect.poll(() => query(host, "select 1 from records where kind = 'notification'")).toEqual([]);
  expect([owners, bobs, cys].map(({ attempts }) => attempts.length)).toEqual([1, 1, 0]);

  await admin.team.remove(ann.id);
  expect(query(host, "select 1 from subscriptions")).toHaveLength(3);
});
