import { existsSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { advanceClock } from "../../support/clock.ts";
import { openRpc } from "../../support/dialects.ts";
import { holdSession } from "../../support/holder.ts";
import { connectTo } from "../../support/pier.ts";
import { bash, gate, say, usage } from "../../support/services/model.ts";
import { assistant, conversation, header, toJsonl, user } from "../../support/session-files.ts";
import { listed, onBothDatabases, refusal, startTeam } from "../../support/team.ts";
import { ask, lines, until } from "../../support/views.ts";

const PAID = { model: "paid/small" };

test("a member works only in their workspaces, and a refusal shows nothing of the others", async () => {
  const { add, directory } = await startTeam();
  const [mine, other] = [directory("mine"), directory("other")];
  symlinkSync(other, join(mine, "link"));
  const ann = await add("Ann", { workspaces: [mine] });
  const session = await ann.create();
  expect(session.view.cwd).toBe(mine);
  expect([(await ann.browse()).directories, await ann.browse(mine)]).toMatchObject([
    [mine],
    { directories: [], parent: null },
  ]);
  expect(await ann.workspaces()).toMatchObject({ workspaces: [{ path: mine }], editable: false });

  const file = toJsonl([header({ cwd: other }), ...conversation(2)]);
  for (const cwd of [other, `${other}-missing`, "link", ".."]) {
    const message = `${cwd} is missing, or outside this account's workspaces. Use a directory in ${mine}.`;
    const attempts = [
      ann.create({ cwd }),
      ann.browse(cwd),
      ann.branches(cwd),
      session.setDirectory(cwd),
      ann.import(file, { cwd }),
    ];
    const outcomes = await Promise.allSettled(attempts);
    expect(outcomes.map(({ reason }) => reason?.message)).toEqual(attempts.map(() => message));
  }

  const terminal = await holdSession(ann, undefined, other);
  await terminal.send("release");
  for (const id of [(await ann.import(file)).session, terminal.session]) {
    const named = await ann.attach(id);
    expect(named.view.problemCode).toBe("bad_directory");
    const attempts = [
      named.prompt("Go"),
      named.shell("ls"),
      named.files.list(),
      named.terminals.open({ cols: 80, rows: 24 }),
    ];
    expect(await Promise.all(attempts.map(refusal))).toEqual(attempts.map(() => "bad_directory"));
  }
  await expect((await add("Bob", { workspaces: [] })).create()).rejects.toThrow(/has no workspace/);
});

test("where there is no sandbox, a member who is not trusted runs nothing", async () => {
  const { add, host } = await startTeam({ workers: false });
  const ann = await add("Ann", { trusted: false });
  expect(await refusal(ann.create({ sandbox: false }))).toBe("bad_configuration");
  expect(await listed(ann)).toEqual([]);

  const { session: id } = await ann.import(toJsonl([header({ cwd: host.workspace }), ...conversation(2)]));
  const guest = await connectTo((await ann.share(id, { role: "driver" })).url);
  for (const session of [await ann.attach(id), await guest.attach(id), await ann.fork(id)]) {
    expect(session.view.problemCode).toBe("no_sandbox");
    expect(await refusal(session.shell("touch made"))).toBe("bad_directory");
    expect(await refusal(session.files.list())).toBe("bad_directory");
  }
  expect(await refusal(ann.fork(id, { worktree: true }))).toBe("forbidden");
  expect(existsSync(join(host.workspace, "made"))).toBe(false);
});

test.each([
  ["trust", () => ({ trusted: false })],
  ["a workspace", (other) => ({ workspaces: [other] })],
])("taking %s away stops the run, and ends the terminals and links", async (_, changesWith) => {
  const { admin, add, model, directory } = await startTeam();
  const ann = await add("Ann");
  const session = await ann.create();
  await session.terminals.open({ cols: 80, rows: 24 });
  const guest = await connectTo((await ann.share(session.id, { role: "driver" })).url);
  const reply = gate();
  model.reply(reply);
  await session.prompt("Go");
  await reply.reached;

  await admin.team.change(ann.id, { budget: 100 });
  expect(await ann.links()).toHaveLength(1);
  await admin.team.change(ann.id, changesWith(directory("other")));
  await until(session, ({ run, problem, terminals = [] }) => run === null && problem && terminals.length === 0);
  await expect.poll(() => guest.error?.code).toBe("unauthorized");
  expect(await refusal(session.prompt("Again"))).toBe("bad_directory");
});

test("a member gets only their models, and without their addresses unless trusted", async () => {
  const { admin, add, model } = await startTeam({ directAccess: false, tools: [] });
  const ann = await add("Ann", { trusted: false, models: ["PAID/large"] });
  expect((await ann.models()).map(({ id }) => id)).toEqual(["large"]);
  expect(await refusal(ann.create(PAID))).toBe("unknown_model");
  const session = await ann.create();
  expect(session.view.model.id).toBe("large");
  expect(await refusal(session.setModel("small"))).toBe("unknown_model");

  const rpc = await openRpc(ann, `?session=${session.id}`);
  await rpc.ask("get_state");
  await rpc.ask("get_available_models");
  await rpc.ask("set_model", { provider: "paid", modelId: "small" });
  expect(JSON.stringify(rpc.records)).not.toMatch(new RegExp(`fake-header|${model.url}`));
  await expect(session.prompt("Go")).rejects.toThrow(/may not use paid\/small/);
  expect(model.requests).toEqual([]);

  await admin.team.change(ann.id, { models: ["paid/*"] });
  await expect.poll(async () => (await ann.models()).length).toBe(2);
  await ask(session, "Go");
  expect(lines(session).at(-1)).toBe("assistant: echo: Go");
});

test("a run pauses before it calls a model that was chosen meanwhile, and that its owner may not use", async () => {
  const { add, model } = await startTeam();
  const ann = await add("Ann", { models: ["paid/small"] });
  const session = await ann.create();
  const rpc = await openRpc(ann, `?session=${session.id}`);
  const reply = gate();
  model.reply(reply, bash("true"));
  await session.prompt("Go");
  await reply.reached;
  await rpc.ask("set_model", { provider: "paid", modelId: "large" });
  reply.open();
  await until(session, ({ paused }) => paused === "failed");
  expect(JSON.stringify(session.view.items.at(-1))).toMatch(/may not use paid\/large/);
  expect(model.requests).toHaveLength(1);

  await session.setModel("paid/small");
  await session.resume();
  await session.settled();
  expect(session.view.items.at(-1).kind).toBe("assistant");
});

test("an imported cost cannot make later calls free", async () => {
  const { add, host } = await startTeam();
  const ann = await add("Ann", { budget: 5 });
  const costly = assistant("a", "u");
  costly.message.usage.cost.total = 1e12;
  const { session: id } = await ann.import(toJsonl([header({ cwd: host.workspace }), user("u", null), costly]));
  const session = await ann.attach(id);
  await session.setModel("paid/small");
  await ask(session, "Go");
  expect(await refusal(session.prompt("Again"))).toBe("spending_cap");
});

test("a removed person's session keeps their limits, also for commands that were on their way", async () => {
  const { admin, add, directory, host } = await startTeam();
  const [mine, other] = [directory("mine"), directory("other")];
  const ann = await add("Ann", { trusted: false, workspaces: [mine] });
  const { session: id } = await ann.import(toJsonl([header({ cwd: other }), ...conversation(2)]));
  const session = await ann.attach(id);
  const sent = Array.from({ length: 15 }, (_, number) => [session.rename(`${number}`), session.shell("touch made")]);
  const answered = Promise.allSettled(sent.flat());
  await admin.team.remove(ann.id);
  await answered;
  const admins = await admin.attach(id);
  expect(await refusal(admins.shell("touch made"))).toBe("bad_directory");
  await host.restart();
  expect(await refusal(admins.shell("touch made"))).toBe("bad_directory");
  expect(existsSync(join(other, "made"))).toBe(false);
  expect((await admin.fork(id)).view.problem).toBeNull();
});

test("a member learns nothing of another directory's settings, or of other people's runs", async () => {
  const { add, directory, model } = await startTeam({ approve: true, directAccess: false, tools: [] });
  const [mine, other] = [directory("mine"), directory("other")];
  writeFileSync(join(directory("other/.pi"), "settings.json"), JSON.stringify({ steeringMode: "all" }));
  const ann = await add("Ann", { trusted: false, workspaces: [mine] });
  const { session: id } = await ann.import(toJsonl([header({ cwd: other }), ...conversation(2)]));
  const rpc = await openRpc(ann, `?session=${id}`);
  expect((await rpc.ask("get_state")).steeringMode).toBe("one-at-a-time");

  for (const person of [await add("Bob", { workspaces: [mine] }), ann]) {
    const [session, reply] = [await person.create(), gate()];
    model.reply(reply);
    await session.prompt("Go");
    await reply.reached;
    expect([session.view.run === null, session.view.othersRunning]).toEqual([false, undefined]);
  }
});

onBothDatabases((database) => {
  test("a budget stops all of a person's sessions, whoever drives, and outlasts a deletion and a restart", async () => {
    const { admin, add, model, host } = await startTeam(await database());
    const [ann, bob] = [await add("Ann", { budget: 25 }), await add("Bob")];
    const [first, second] = [await ann.create(PAID), await ann.create(PAID)];
    await ann.team.share(first.id, bob.id, "driver");
    await ask(await bob.attach(first.id), "Ten dollars");
    await ann.fork(first.id);
    await ann.delete(first.id);

    model.reply(bash("true"), usage(20, 1));
    await ask(second, "Twenty more");
    expect(second.view).toMatchObject({ paused: "capped", overBudget: true });
    expect(model.requests).toHaveLength(2);
    await host.restart();
    await expect((await ann.create(PAID)).prompt("No")).rejects.toMatchObject({
      code: "spending_cap",
      message: expect.stringContaining("Ann has spent $30.00 this month, and has a budget of $25.00."),
    });
    await ask(await bob.create(PAID), "Bob has no budget");

    await admin.team.change(ann.id, { budget: 31 });
    await until(second, ({ overBudget, confirmed }) => confirmed && !overBudget);
    model.reply(say("Done"), usage(1, 1));
    await second.resume();
    await until(second, ({ overBudget, run }) => overBudget && run === null);
    expect((await admin.team.users()).users.map(({ name, spent }) => [name, spent])).toEqual([
      ["Ann", 31],
      ["Bob", 10],
    ]);
  });

  test("usage is by day, person and model, a member gets their own, and the CSV has no formula", async () => {
    const { admin, add } = await startTeam(await database());
    const eve = await add('=HYPERLINK("x"), É');
    const session = await eve.create(PAID);
    await ask(session, "One");
    await ask(session, "Two");
    await session.setModel("paid/large");
    await ask(session, "Three");
    await ask(await admin.create(PAID), "The owner's");

    const { month, rows } = await admin.team.usage();
    const totals = (some) => {
      const byKey = Map.groupBy(some, ({ user, model }) => `${user === null ? "owner" : "eve"} ${model}`);
      return Object.fromEntries(
        [...byKey].map(([key, group]) => [key, group.reduce((sum, { cost }) => sum + cost, 0)]),
      );
    };
    expect(totals(rows)).toEqual({ "owner paid/small": 10, "eve paid/large": 10, "eve paid/small": 20 });
    expect(totals((await eve.team.usage(month)).rows)).toEqual({ "eve paid/large": 10, "eve paid/small": 20 });
    expect((await admin.team.usage("2020-01")).rows).toEqual([]);

    const [heading, ...csv] = Buffer.from(await (await eve.team.usageCsv(month)).arrayBuffer())
      .toString()
      .split("\r\n");
    expect(heading).toMatch(/^\ufeffday,person,model,input_tokens,/);
    const { day } = rows.find(({ model }) => model === "paid/large");
    expect(csv).toContain(`${day},"'=HYPERLINK(""x""), É",paid/large,10,5,0,0,10.000000`);
  });
});

test("a budget starts afresh in the next month", async () => {
  const { add } = await startTeam();
  const session = await (await add("Ann", { budget: 10 })).create(PAID);
  await ask(session, "Go");
  expect(await refusal(session.prompt("No"))).toBe("spending_cap");
  advanceClock(32 * 24 * 60 * 60_000);
  await ask(session, "Yes");
  expect(lines(session)).toContain("assistant: echo: Yes");
});
