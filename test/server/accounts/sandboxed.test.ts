import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect } from "vitest";
import { configureGit, runTurn } from "../../support/projects.ts";
import { bundleSandboxes, sandboxTest } from "../../support/sandboxes.ts";
import { conversation, header, toJsonl } from "../../support/session-files.ts";
import { refusal, startTeam } from "../../support/team.ts";
import { ask, lines, until } from "../../support/views.ts";
import { newRepository } from "../workspace/repositories.ts";

beforeEach(bundleSandboxes);

sandboxTest(
  "a member's session is sandboxed, sees only their workspace, and is metered and stopped from outside",
  async () => {
    configureGit();
    const repository = newRepository();
    repository.commit({ "app/a.txt": "one\n", "secret/b.txt": "two\n" });
    const { admin, add, model } = await startTeam({ workspaces: [repository.root], workers: true });
    const app = join(repository.root, "app");
    const ann = await add("Ann", { trusted: false, workspaces: [app], models: ["paid/small"] });
    expect((await ann.sandboxRules()).required).toBe(true);

    // The repository reaches beyond her workspace, so she gets a copy without its history.
    const session = await ann.create({ sandbox: false });
    expect(session.view.sandbox).toMatchObject({ source: app, clone: null });
    await runTurn(model, session, "ls -A . .. > seen");
    expect(readFileSync(join(session.view.cwd, "seen"), "utf8")).not.toMatch(/secret|\.git/);
    expect(existsSync(join(app, "seen"))).toBe(false);
    expect((await ann.team.usage()).rows).toMatchObject([{ model: "paid/small", cost: 20 }]);
    expect(await refusal(session.sandbox.allowDomain("example.com"))).toBe("forbidden");
    expect(await refusal(session.sandbox.takeOut({ push: true }))).toBe("forbidden");
    await expect(session.setModel("paid/large")).rejects.toThrow(/may not use/);

    const file = toJsonl([header({ cwd: join(repository.root, "secret") }), ...conversation(2)]);
    const imported = await ann.attach((await ann.import(file)).session);
    expect(await refusal(imported.sandbox.enter())).toBe("bad_directory");
    expect(await refusal((await admin.attach(imported.id)).sandbox.enter())).toBe("bad_directory");

    await ask(session, "Still here");
    expect(lines(session).at(-1)).toBe("assistant: echo: Still here");
    await session.terminals.open({ cols: 80, rows: 24 });
    await session.shell("sleep 600");
    await admin.team.change(ann.id, { workspaces: [] });
    await until(session, ({ problem, live, terminals = [] }) => problem && live.length + terminals.length === 0);
    expect(await refusal(session.files.list())).toBe("bad_directory");
  },
);

sandboxTest("a member commits under their own name, and their fork gets no domain and no lost project", async () => {
  configureGit();
  const repository = newRepository();
  repository.commit({ "a.txt": "one\n" });
  const { admin, add } = await startTeam({ workspaces: [repository.root], workers: true });
  const ann = await add("Ann", { trusted: false, workspaces: [repository.root], email: "ann@example.com" });
  const session = await ann.create();
  const config = readFileSync(join(session.view.cwd, ".git/config"), "utf8");
  expect(config).toContain("name = Ann\n\temail = ann@example.com");

  await (await admin.attach(session.id)).sandbox.allowDomain("example.com");
  expect((await ann.fork(session.id)).view.sandbox.allowedDomains).toEqual([]);
  await admin.team.change(ann.id, { workspaces: [] });
  await until(session, ({ problem }) => problem?.includes("Its work is kept"));
  expect(await refusal(ann.fork(session.id))).toBe("bad_directory");
});
