import { stripVTControlCharacters } from "node:util";
import { expect, test } from "vitest";
import { LIMITS } from "../../protocol/index.ts";
import { launch, launchPier, PIER, pier, preloadingUnbundled } from "../support/command.ts";
import { installExtension, put } from "../support/files.ts";
import { startSession } from "../support/pier.ts";
import { bash, fail, gate, say } from "../support/services/model.ts";
import { findProgram } from "../support/services/programs.ts";
import { startProxy } from "../support/services/proxy.ts";
import { ask, lines, until } from "../support/views.ts";

/** A server that the commands reach through a proxy. */
async function start(options) {
  const world = await startSession(options);
  const proxy = await startProxy(world.host);
  return { ...world, proxy, env: { PIER_URL: proxy.url, PIER_TOKEN: world.host.token } };
}

test.each([[["-p", "Go"]], [["--mode", "json", "Go"]], [["--mode", "rpc"]], [["attach", "id"]]])(
  "%j says how to start a server",
  async (args) => {
    expect(await pier(args, { input: null })).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("pier serve"),
    });
  },
);

test("-p rides out a reconnect with all the text once, and --mode json says that it could not", async () => {
  const { model, proxy, env, session } = await start();
  const outcomes = [];
  for (const flags of [["-p"], ["--mode", "json"]]) {
    const hold = gate();
    model.reply(say("Before"), hold, say(" and after."));
    const { ended } = launchPier([...flags, "Go", "--session", session.id], { env });
    await until(session, ({ live }) => live[0]?.content[0]?.text === "Before");
    proxy.goOffline();
    hold.open();
    await session.settled();
    proxy.heal();
    outcomes.push(await ended);
  }
  expect(outcomes).toMatchObject([
    { code: 0, stdout: "Before and after.\n" },
    { code: 1, stderr: expect.stringContaining("not complete") },
  ]);
  expect(model.requests).toHaveLength(2);
});

test("a failed run, too much input and flags that clash each fail with one line", async () => {
  const { model, env } = await start();
  model.otherwise = () => [fail(401, "Bad key")];
  for (const [args, input, message] of [
    [["--mode", "json", "Go"], "", /Bad key/],
    [["-p"], "x".repeat(LIMITS.promptBytes + 1), /stdin has more/],
    [["-p"], Buffer.from("Go", "utf16le"), /UTF-16/],
    [["-p", "Go", "-c", "--session", "id"], "", /neither/],
    [["attach"], "", /Name a session/],
  ]) {
    const { code, stderr } = await pier(args, { env, input });
    expect([code, ...stderr.trimEnd().split("\n")]).toEqual([1, expect.stringMatching(message)]);
  }
});

test("--continue takes the latest session of the directory", async () => {
  const { host, client, session } = await startSession();
  const other = put(host.workspace, "other/file", "").replace(/\/file$/, "");
  const elsewhere = await client.create({ cwd: other });
  const options = { cwd: host.workspace, env: { PIER_DATA_DIR: host.dataDir } };
  await pier(["-c", "-p", "Here"], options);
  await pier(["-c", "--cwd", "other/", "-p"], { ...options, input: "\ufeffThere\r\n" });
  await expect.poll(() => [lines(session)[0], lines(elsewhere)[0]]).toEqual(["user: Here", "user: There"]);
});

test("commands end quietly on a closed pipe, and never load pi", async () => {
  const { model, env, session } = await start();
  model.otherwise = () => say(...Array(3000).fill("A line of the reply\n"));
  const guard = preloadingUnbundled(`require("node:module").registerHooks({ resolve(name, context, next) {
    if (/earendil|fastify/.test(name)) throw new Error(name);
    return next(name, context);
  } });`);
  for (const args of [
    ["-p", "Go"],
    ["--mode", "json", "Go"],
    ["--mode", "rpc"],
    ["attach", session.id],
    ["ls", "--json"],
  ]) {
    const { child, ended } = launchPier(args, { env: { ...env, ...guard.env }, input: '{"type":"get_state"}' });
    child.stdout.destroy();
    expect(await ended, args.join(" ")).toMatchObject({ code: 0, stderr: "" });
  }
});

test("attach takes prompts and answers, writes each text once across a reconnect, and lets none act on the terminal", async () => {
  installExtension(
    `pi.registerCommand("pick", { handler: async (_, { ui }) => ui.notify("Got " + (await ui.select("Which?", ["a", "b"]))) });`,
  );
  const { model, proxy, env, session } = await start({ approvals: "ask" });
  const { child, printed, ended } = launchPier(["attach", session.id], { env, input: null });
  const type = async (line, pattern) => {
    child.stdin.write(`${line}\n`);
    await printed(pattern);
  };
  const hold = gate();
  model.reply(bash("echo ran"));
  model.reply(say("Before \x1b]0;title\x07"), hold, say("and after."));
  await type("Go", /Allow bash\?.*echo ran/s);
  await type("Is this a prompt?", /Type y to allow.*Type y to allow/s);
  await type("Y", /Before/);
  proxy.goOffline();
  hold.open();
  await session.settled();
  await ask(session, "Meanwhile");
  proxy.heal();
  await type("/pick", /2\. b/);
  await type("2", /Got b/);
  child.stdin.write("/quit\n");

  const { stdout } = await ended;
  expect(stdout).toMatch(/ {2}ran\nBefore and after\.\n\nOwner: Meanwhile\necho: Meanwhile\n/);
  expect([stdout.split("Before").length, stdout.includes("\x1b")]).toEqual([2, false]);
});

test("piped lines wait for each other, and a failure shows in the exit status", async () => {
  const { model, env, session } = await start({ approvals: "ask" });
  model.reply(bash("echo approved"));
  const input = "!echo a\r\n!echo b\nOne\u2028prompt\ny";
  expect(await pier(["attach", session.id], { env, input })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/ a\n.* b\n.*echo: approved/s),
  });
  expect(lines(session)[2]).toBe("user: One\u2028prompt");
  model.reply(fail(401, "Bad key"));
  expect((await pier(["attach", session.id], { env, input: "Go" })).code).toBe(1);
});

test.skipIf(!findProgram("script")).each([
  [{}, true],
  [{ NO_COLOR: "1" }, false],
])("in a terminal with %j, attach keeps what is being typed while a reply streams", async (colour, coloured) => {
  const { model, env, session } = await start();
  const command = `stty cols 60 rows 20; "${process.execPath}" "${PIER}" attach ${session.id}`;
  const options = { env: { ...env, ...colour, TERM: "xterm-256color" }, input: null };
  const { child, printed, ended } = launch("script", ["-qec", command, "/dev/null"], options);
  await printed(/> /);
  child.stdin.write("Half a ");
  await printed(/Half a /);
  model.reply(say("A reply"));
  await ask(session, "From elsewhere");
  await printed(/A reply/);
  child.stdin.write("prompt\r");
  await printed(/echo: Half a prompt/);
  child.stdin.write("\x1b[200~First\r!second\x1b[201~\r");
  await until(session, ({ items, run }) => items.length === 6 && !run);
  expect(lines(session)[4]).toBe("user: First\n!second");
  model.reply(say("The opening ", ...Array(600).fill("word "), "end."));
  await ask(session, "Long");
  await printed(/end\./);
  child.stdin.write("!sleep 600\r");
  await printed(/\$ sleep 600/);
  child.stdin.write("/abort\r");
  await until(session, ({ items }) => items.at(-1).kind === "shell");
  child.stdin.write("\x03");

  const { code, stdout } = await ended;
  expect([code, stdout.includes("\x1b[36m")]).toEqual([0, coloured]);
  expect(stripVTControlCharacters(stdout)).toContain("Owner: From elsewhere");
});
