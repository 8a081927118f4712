/** Runs the programs in examples/, and the client library's recipes, as they stand. */

import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { launch } from "../support/command.ts";
import { put, ROOT, temporaryDirectory } from "../support/files.ts";
import { scriptModel, startServer, startSession } from "../support/pier.ts";
import { bash, call, fail, gate, say } from "../support/services/model.ts";
import { button, describeInBrowser, openTab, send } from "../support/web/browser.ts";
import { servePage } from "../support/web/serving.ts";

const EXAMPLES = join(ROOT, "examples");

/** Debian's packages are for the system's Python, which need not be the first on the path. */
const PYTHON = "/usr/bin/python3";
const hasPython = spawnSync(PYTHON, ["-c", "import cbor2, websockets"]).status === 0;

test("the examples compile strictly against the built package", async () => {
  const tsc = join(ROOT, "node_modules/typescript/bin/tsc");
  expect(await launch(process.execPath, [tsc, "--project", EXAMPLES]).ended).toMatchObject({ code: 0, stdout: "" });
});

test("the embedded server's tool answers for its own session", async () => {
  const model = await scriptModel();
  const echo = model.otherwise;
  model.otherwise = (body) => (body.messages.at(-1).role === "user" ? call("orders", {}) : echo(body));
  const { code, stdout, stderr } = await launch(process.execPath, [join(EXAMPLES, "embedded-server.ts")]).ended;
  expect(code, stderr).toBe(0);
  expect(stdout).toBe("Ada: echo: 2 anchors\nGrace: echo: 1 compass, 40 m of rope\n");
});

test.skipIf(!hasPython && !process.env.PIER_TEST_REQUIRE_PROGRAMS)(
  "the Python client streams each reply once, and reports a failure or a bad token",
  async () => {
    const model = await scriptModel();
    const host = await startServer();
    const ask = (token) =>
      launch(PYTHON, [join(EXAMPLES, "client.py"), "Go"], { env: { PIER_URL: host.url, PIER_TOKEN: token } }).ended;

    const long = "Grüße. ".repeat(40_000);
    model.reply(say("First a tool."), bash("true"));
    model.reply(say(long));
    expect(await ask(host.token)).toEqual({ code: 0, stdout: `First a tool.\n${long}\n`, stderr: "" });
    model.reply(fail(400, "Out of credit"));
    expect(await ask(host.token)).toMatchObject({ code: 1, stderr: expect.stringContaining("Out of credit") });
    expect(await ask("wrong")).toMatchObject({ code: 1, stderr: expect.stringMatching(/^[^\n]*401\n$/) });
  },
);

test("client.md: drawing items, and noticing a failed run", async () => {
  const manual = readFileSync(join(ROOT, "docs/client.md"), "utf8");
  const recipes = [...manual.matchAll(/^```ts\n(.*?)^```$/gms)].filter(([, code]) => code.includes("export function"));
  const file = put(temporaryDirectory(), "recipes.mts", recipes.map(([, code]) => code).join("\n"));
  const print = `import * as recipes from ${JSON.stringify(file)};
    const views = JSON.parse(process.argv[1]);
    console.log(JSON.stringify([recipes.draw(views[0]), ...views.map(recipes.failureOf)]));`;

  const { model, session } = await startSession();
  const views = [];
  const run = async (...steps) => {
    model.reply(...steps);
    await session.prompt("Go");
    await session.settled();
    views.push(session.view);
  };
  await run(bash("echo hi"));
  await run(fail(400, "Out of credit"));
  const stuck = gate();
  await Promise.all([run(stuck), stuck.reached.then(() => session.abort())]);
  await run(say("Fine"));

  const { stdout, stderr } = await launch(process.execPath, ["--input-type=module", "-e", print, JSON.stringify(views)])
    .ended;
  expect(JSON.parse(stdout || "null"), stderr).toEqual([
    ["user: Go", 'assistant: bash {"command":"echo hi"}', "tool: hi\n", "assistant: echo: hi\n"],
    null,
    expect.stringContaining("Out of credit"),
    expect.stringContaining("stopped the run"),
    null,
  ]);
});

describeInBrowser("the React page", () => {
  test("creates a session, streams a reply, and follows the list", async () => {
    const model = await scriptModel();
    const origin = await servePage(join(EXAMPLES, "react-page"));
    const host = await startServer({ allowOrigins: [origin] });
    const page = await openTab(`${origin}/#url=${host.url}&token=${host.token}`);
    const rows = () => page.getByRole("listitem").allTextContents();

    const end = gate();
    model.reply(say("Half"), end, say(" and half"));
    await button(page, "New session").click();
    await send(page, "Hello");
    await expect.poll(rows).toEqual(["user: Hello", "assistant: Half"]);
    end.open();
    await expect.poll(rows).toEqual(["user: Hello", "assistant: Half and half"]);

    const other = await (await host.connect()).create({ name: "Other" });
    await other.prompt("Elsewhere");
    await button(page, "Other").click();
    await expect.poll(rows).toEqual(["user: Elsewhere", "assistant: echo: Elsewhere"]);
  });
});
