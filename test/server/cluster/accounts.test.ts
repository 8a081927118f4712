import { describe, expect, test } from "vitest";
import { connectTo } from "../../support/pier.ts";
import { startCluster } from "../../support/services/cluster.ts";
import { HAS_SERVICES } from "../../support/services/databases.ts";
import { gate } from "../../support/services/model.ts";
import { addMember, listed, refusal } from "../../support/team.ts";
import { ask, until } from "../../support/views.ts";

describe.skipIf(!HAS_SERVICES)("in a cluster", () => {
  test("a member's rights hold across nodes, and end on every node even if the announcement is lost", async () => {
    const { model, nodes, wires } = await startCluster({ size: 2 });
    const [near, far] = nodes;
    const admin = await far.connect();
    const [ann, bob] = [await addMember(admin, near, "Ann"), await addMember(admin, far, "Bob")];
    const session = await ann.create();
    await ask(session, "This gives the session to the near node");
    const [annFar, bobNear] = [await connectTo(far.url, ann.token), await connectTo(near.url, bob.token)];
    expect(await refusal(bob.attach(session.id))).toBe("not_found");
    await until(bobNear.sessions, ({ loaded }) => loaded);

    await annFar.team.share(session.id, bob.id, "driver");
    await until(bobNear.sessions, ({ sessions }) => sessions.length === 1);
    const shared = await bob.attach(session.id);
    await ask(shared, "From afar");
    expect(shared.view.items.at(-2).by).toEqual({ name: "Bob", role: "driver", user: bob.id });
    await shared.terminals.open({ cols: 80, rows: 24 });
    const fork = await annFar.fork(session.id);
    expect([await listed(ann), await listed(admin)]).toEqual([[fork.id, session.id], []]);

    await ann.team.share(session.id, bob.id, null);
    await expect.poll(() => shared.error?.code).toBe("not_found");
    await until(session, ({ terminals = [] }) => terminals.length === 0);

    await admin.team.change(ann.id, { budget: 0 });
    await until(session, ({ overBudget }) => overBudget);
    await admin.team.change(ann.id, { budget: null });
    await until(session, ({ overBudget }) => !overBudget);

    const [guest, watched] = [
      await connectTo(near.url, (await ann.share(session.id)).token),
      await admin.attach(session.id),
    ];
    const reply = gate();
    model.reply(reply);
    await session.prompt("Go");
    await Promise.all([reply.reached, until(watched, ({ run }) => run !== null)]);
    wires[0].drops = (message) => message.includes("revocation");
    await admin.team.remove(ann.id);
    for (const client of [ann, annFar, guest]) await expect.poll(() => client.error?.code).toBe("unauthorized");
    await until(watched, ({ run }) => run === null);
  });
});
