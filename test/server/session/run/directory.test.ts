import { existsSync, mkdirSync, readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { bearer } from "../../../support/dialects.ts";
import { startSession } from "../../../support/pier.ts";
import { bash, call, gate, say } from "../../../support/services/model.ts";
import { lines, nextDialog, textOf } from "../../../support/views.ts";

const write = (path) => call("write", { path, content: "text" });

async function startInProject(options) {
  const { model, host, client } = await startSession();
  const [cwd, renamed] = ["project", "renamed"].map((name) => join(host.workspace, name));
  mkdirSync(cwd);
  const session = await client.create({ cwd, ...options });
  return { model, host, session, cwd, renamed, rename: () => renameSync(cwd, renamed) };
}

describe("a directory that is renamed during a run", () => {
  test("is not made again: the run and its queue pause, and go on once the session is moved", async () => {
    const { model, session, cwd, renamed, rename } = await startInProject();
    const hold = gate();
    model.reply(hold, write("first"));
    await session.prompt("Go");
    await session.followUp("Next");
    await hold.reached;
    rename();
    hold.open();
    await session.settled();

    expect([existsSync(cwd), model.requests.length]).toEqual([false, 1]);
    expect(session.view).toMatchObject({
      paused: "failed",
      problemCode: "bad_directory",
      queue: [{ preview: "Next" }],
    });
    expect(lines(session).at(-1)).toBe("notice: bad_directory");
    expect(textOf(session.view.items.at(-1))).toContain(`cannot run in its directory, ${cwd}`);
    await expect(session.resume()).rejects.toMatchObject({ code: "bad_directory" });

    await session.setDirectory(renamed);
    model.reply(write("first"));
    model.reply(say("Written"));
    await session.resume();
    await session.settled();
    expect(lines(session).slice(-3)).toEqual(["assistant: Written", "user: Next", "assistant: echo: Next"]);
    expect(readdirSync(renamed)).toEqual(["first"]);
  });

  test("keeps the next prompt queued, though the run itself had no more use for it", async () => {
    const { model, session, rename } = await startInProject();
    const hold = gate();
    model.reply(hold, say("Done"));
    await session.prompt("Go");
    await session.followUp("Next");
    await hold.reached;
    rename();
    hold.open();
    await session.settled();
    expect(lines(session)).toEqual(["user: Go", "assistant: Done", "notice: run_failed"]);
    expect(session.view).toMatchObject({
      paused: "failed",
      problemCode: "bad_directory",
      queue: [{ preview: "Next" }],
    });
  });

  test("stops a call that was approved before, while another still waited", async () => {
    const { model, session, cwd, rename } = await startInProject({ approvals: "ask" });
    model.reply(write("first"), write("second"));
    await session.prompt("Go");
    await session.answer((await nextDialog(session)).id, { decision: "allow" });
    const second = await nextDialog(session);
    expect(second.text).toContain("second");
    rename();
    await session.answer(second.id, { decision: "deny" });
    await session.settled();
    expect([existsSync(cwd), session.view.paused]).toEqual([false, "failed"]);
  });

  test("is noticed though it was made again at once, and the queue runs there only if somebody resumes", async () => {
    const { model, session, cwd, renamed } = await startInProject();
    const hold = gate();
    model.reply(hold, bash(`mv ${cwd} ${renamed}; mkdir -p ${cwd}/build`));
    await session.prompt("Go");
    await session.followUp("Next");
    hold.open();
    await session.settled();
    expect(session.view).toMatchObject({ paused: "failed", queue: [{ preview: "Next" }] });
    expect([model.requests.length, textOf(session.view.items.at(-1))]).toEqual([
      1,
      expect.stringContaining("another is in its place"),
    ]);

    await session.resume();
    await session.settled();
    expect(lines(session).at(-1)).toBe("assistant: echo: Next");
  });

  test("is named as the reason why a task failed", async () => {
    const { model, host, cwd, renamed } = await startInProject();
    model.reply(bash(`mv ${cwd} ${renamed}`));
    model.reply(write("first"));
    const body = JSON.stringify({ prompt: "Go", cwd });
    const response = await fetch(`${host.url}/api/tasks`, { method: "POST", headers: bearer(host), body });
    const { value } = await response.body.pipeThrough(new TextDecoderStream()).getReader().read();
    expect(value).toContain("[run_failed] The run was paused. This session cannot run in its directory");
  });
});
