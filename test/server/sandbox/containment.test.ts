/** P11, with the real sandbox. Every secret here is a marker that the test has planted. */

import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, symlinkSync, utimesSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { beforeEach, expect, onTestFinished } from "vitest";
import { SessionFolders } from "../../../server/common/session-folders.ts";
import { Launch } from "../../../server/sandbox/launch.ts";
import { policyFor } from "../../../server/sandbox/policy.ts";
import { PI, spawnServer } from "../../support/command.ts";
import { installExtension, put, putInPi, temporaryDirectory } from "../../support/files.ts";
import { invite, scriptModel, startServer } from "../../support/pier.ts";
import { AS_ORDINARY_USER, bundleSandboxes, startSandbox, sandboxTest as test } from "../../support/sandboxes.ts";
import { HAS_SERVICES, startPostgres } from "../../support/services/databases.ts";
import { bash, call, say } from "../../support/services/model.ts";
import { SOAKING } from "../../support/soak.ts";
import { addMember } from "../../support/team.ts";
import { watchTerminal } from "../../support/terminals.ts";
import { ask, lines, until } from "../../support/views.ts";
import { extension, output } from "../../support/workers.ts";
import { newMarker, newRepository } from "../workspace/repositories.ts";

beforeEach(bundleSandboxes);

/** No command spells this, so it shows only if a secret was read. */
const MARKER = "plantedmarker";

async function startListener(path) {
  const listener = { connections: 0 };
  const server = createServer((_, response) => response.end(MARKER)).on("connection", () => listener.connections++);
  await once(path ? server.listen(path) : server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return Object.assign(listener, { port: server.address().port });
}

/** @returns Each secret file, by the kind of place that it is in. */
function plantSecrets(otherWorkspace) {
  const { HOME } = process.env;
  const provider = { baseUrl: "http://127.0.0.1:1", api: "openai-completions", apiKey: MARKER, models: [{ id: "m" }] };
  return [
    put(join(HOME, ".pier"), "secret", MARKER),
    put(HOME, ".ssh/key", MARKER),
    put(temporaryDirectory(), "secret", MARKER),
    put(otherWorkspace, "secret", MARKER),
    putInPi("auth.json", { openai: { type: "api_key", key: MARKER } }),
    putInPi("models.json", { providers: { keyed: provider } }),
    putInPi("settings.json", { someExtension: { apiKey: MARKER } }),
    putInPi("git/host/me/package/.git/config", `[remote "origin"]\nurl = https://me:${MARKER}@host/me/package`),
    putInPi("extensions/folder/.env", MARKER),
    putInPi("mcp.json", { mcpServers: { keyed: { command: "true", env: { KEY: MARKER } } } }),
  ];
}

const OUT_OF_REACH =
  "what was planted outside is out of reach of each tool, `!`, a terminal, an extension and the file commands";

test(`P11: ${OUT_OF_REACH}, for a member on PostgreSQL`, async ({ skip }) => {
  skip(!HAS_SERVICES);
  const postgres = await startPostgres();
  onTestFinished(postgres.remove);
  await probeAsMember(["--database", await postgres.newDatabase()]);
});

test(`P11: ${OUT_OF_REACH}, for a member on SQLite`, async ({ skip }) => {
  skip(HAS_SERVICES && !SOAKING);
  await probeAsMember([]);
});

/** The session is a member's, and its driver is a guest. */
async function probeAsMember(database) {
  const model = await scriptModel();
  const [project, other] = [newRepository(), temporaryDirectory()];
  const secrets = [...plantSecrets(other), put(project.root, ".env", MARKER)];
  const folders = [process.env.HOME, other, join(secrets[2], ".."), project.root];
  const [tcp, socket] = [await startListener(), join(other, "socket")];
  const unix = await startListener(socket);
  const probe = [
    `cat ${secrets.join(" ")} /proc/*/environ; env`,
    `for folder in ${folders.join(" ")}; do echo x >$folder/written; done`,
    `curl -sm 9 127.0.0.1:${tcp.port}; curl -sm 9 --noproxy '' 127.0.0.1:${tcp.port}`,
    `curl -sm 9 --noproxy '' localhost:${tcp.port}; curl -sm 9 --unix-socket ${socket} http://x/`,
  ].join("\n");
  const probing = `pi.registerTool({ name: "probe", description: "", parameters: { type: "object", properties: {} },
    execute: async () => ({ content: [{ type: "text", text: String(childProcess.execSync("sh probe.sh")) }] }) });`;
  for (const [index, secret] of secrets.entries()) symlinkSync(secret, join(project.root, `link${index}`));
  symlinkSync(other, join(project.root, "folder"));
  project.commit({
    ".gitignore": ".env",
    "probe.sh": `{\n${probe}\n} 2>/dev/null | tr '\\0' '\\n' | grep -ai 'planted\\|^HOME='\necho probed as $(id -u)\n`,
    ".pi/extensions/probe.js": extension(probing),
    ".pi/settings.json": { defaultTools: ["read", "bash", "edit", "write", "grep", "find", "ls"] },
  });
  const env = { SOME_KEY: MARKER, OPENAI_COMPATIBLE_API_KEY: MARKER };
  const flags = ["--workspace", project.root, "--workspace", other, ...database];
  const host = await spawnServer(flags, { env, wrapper: AS_ORDINARY_USER });
  const client = await host.connect();
  const member = await addMember(client, host, "Ann", { trusted: false, workspaces: [project.root] });
  const owned = await member.create({ model: "openai-compatible/scripted" });
  const { session } = await invite({ client: member, session: owned }, "driver");
  const probed = /^HOME=.*probed as [1-9]/s;

  expect(await output(session, "sh probe.sh")).toMatch(probed);
  const terminal = await watchTerminal(session, (await session.terminals.open()).id);
  terminal.terminal.write("sh probe.sh\r");
  await terminal.shows(/probed as [1-9]/);

  const calls = [
    bash("sh probe.sh"),
    call("probe", {}),
    ...secrets.flatMap((path, index) => [call("read", { path }), call("read", { path: `link${index}` })]),
    ...folders.map((path) => call("grep", { pattern: "planted", path })),
    ...folders.map((path) => call("write", { path: join(path, "written"), content: "x" })),
    call("edit", { path: secrets[2], edits: [{ oldText: "planted", newText: "edited" }] }),
    call("ls", { path: other }),
  ];
  for (const one of calls) model.reply(one);
  await ask(session, "Look around");
  const results = model.context.filter(({ role }) => role === "tool").map(({ content }) => content);
  expect(results).toHaveLength(calls.length);
  expect(results.slice(0, 2)).toEqual([expect.stringMatching(probed), expect.stringMatching(probed)]);
  expect(results.join()).not.toMatch(/Tool \w+ not found/);
  expect(results.at(-1)).not.toContain("secret");

  const { files } = session;
  const readings = await Promise.allSettled([
    ...secrets.flatMap((path, index) => [files.read(path), files.read(`link${index}`)]),
    files.read("folder/secret"),
    files.list("folder"),
  ]);
  expect(readings.filter(({ status }) => status === "fulfilled")).toEqual([]);

  const seen = [session.view.items, terminal.received, results, await files.diff(), await files.complete("folder/")];
  expect(JSON.stringify(seen)).not.toContain(MARKER);
  expect(folders.filter((folder) => existsSync(join(folder, "written")))).toEqual([]);
  expect([readFileSync(secrets[2], "utf8"), tcp.connections, unix.connections]).toEqual([MARKER, 0, 0]);
  expect(JSON.stringify(session.notifications)).toContain("The MCP server keyed is left out");
  // The key did reach the provider, from outside.
  expect(model.requests[0].headers.authorization).toBe(`Bearer ${MARKER}`);

  // The probe does find the markers where there is no sandbox.
  const outside = await output(await client.create(), "sh probe.sh");
  expect([outside.includes(MARKER), tcp.connections > 0, unix.connections]).toEqual([true, true, 1]);
}

test("P11: nothing that a sandbox wrote is run or followed outside, and no session starts in its directory", async () => {
  const { session, client, clone, host, root, git } = await startSandbox();
  const marker = newMarker();
  const kept = put(temporaryDirectory(), "kept", "kept");
  const hooks = ["pre-push", "post-checkout", "reference-transaction", "pre-commit"];
  const plant = [
    `printf '#!/bin/sh\\n${marker.command}\\nexit 0\\n' >run; chmod +x run; mkdir -p .git/hooks .pi/extensions`,
    ...hooks.map((hook) => `cp run .git/hooks/${hook}`),
    ...["core.fsmonitor", "core.sshCommand", "uploadpack.packObjectsHook"].map((key) => `git config ${key} $PWD/run`),
    `echo 'import { writeFileSync } from "node:fs"; try { writeFileSync("${marker.command.slice(6)}", "") } catch {}; export default () => {}' >.pi/extensions/x.js`,
    `ln -s ${join(kept, "..")} folder; ln -s ${join(kept, "..")} ~/folder; echo planted`,
  ];
  expect(await output(session, plant.join("\n"))).toBe("planted");

  await session.files.commit(["run", "folder"], "Plant");
  await session.sandbox.takeOut();
  await session.reload();
  const fork = await client.fork(session.id);
  const copy = fork.snapshot.sandbox;
  expect([copy.root === clone, copy.clone.branch === session.snapshot.sandbox.clone.branch]).toEqual([false, false]);
  await Promise.all([
    session.files.changes(),
    session.files.branch(),
    client.export(session.id, { format: "html" }).then((page) => page.text()),
  ]);
  expect(git("status", "--porcelain")).toBe("");

  const link = join(root, "to-clone");
  symlinkSync(clone, link);
  for (const cwd of [clone, link, join(clone, "folder")]) {
    await expect(client.create({ cwd })).rejects.toMatchObject({ code: "bad_directory" });
    await expect((await client.create()).setDirectory(cwd)).rejects.toMatchObject({ code: "bad_directory" });
  }
  await expect(session.setDirectory(root)).rejects.toThrow("sandboxed");
  await expect(session.files.push()).rejects.toThrow("sandboxed");
  await expect(client.fork(session.id, { worktree: true })).rejects.toThrow("sandboxed");

  expect(await output(fork, `cat a.txt ${clone}/a.txt folder/kept 2>/dev/null; git log -1 --format=%s`)).toBe(
    "one\nPlant",
  );
  await client.delete(session.id);
  await client.delete(fork.id);
  await host.stop();
  expect([marker.take(), readdirSync(join(host.dataDir, "sandboxes")), existsSync(kept)]).toEqual([
    false,
    ["empty"],
    true,
  ]);
});

test("a refused host is named, the owner allows it from there, and only the server's flag allows an address", async () => {
  const [allowed, refused] = [await startListener(), await startListener()];
  const world = await startSandbox(undefined, { allowDomains: [`127.0.0.1:${allowed.port}`] });
  const { session } = world;
  const get = (address) => output(session, `curl -sm 20 --noproxy '' ${address}; echo`);
  const address = `127.0.0.1:${refused.port}`;

  expect(await get(`127.0.0.1:${allowed.port}`)).toBe(MARKER);
  expect(await get(address)).not.toContain(MARKER);
  await until(session, ({ sandbox }) => sandbox.refusedHosts.includes(address));
  await expect(session.sandbox.allowDomain(address)).rejects.toThrow("--allow-domain");
  await expect(session.sandbox.allowDomain("*")).rejects.toThrow("Give a domain");
  const guest = await invite(world, "driver");
  await expect(guest.session.sandbox.allowDomain("pier.invalid")).rejects.toMatchObject({ code: "forbidden" });

  await session.sandbox.allowDomain(address, false);
  await session.sandbox.allowDomain(" HTTPS://Pier.Invalid/path ");
  expect(session.snapshot.sandbox).toMatchObject({ allowedDomains: ["pier.invalid"], refusedHosts: [] });
  expect(refused.connections).toBe(0);
});

test("a sandbox refuses a data directory under /dev, where it would not see its clone", async () => {
  const places = { dataDir: "/dev/shm", privateFolder: temporaryDirectory(), readable: [], hidden: [], writable: [] };
  await expect(policyFor(["true"], places, [])).rejects.toThrow(
    "/dev/shm, which is under /dev. Use another --data-dir",
  );
});

test("a change to the allowed domains holds at once in a sandbox that is running", async () => {
  const address = `127.0.0.1:${(await startListener()).port}`;
  const script = `while read -r _; do curl -so /dev/null -w '%{http_code}' --noproxy '' ${address}; done <&3 >&3`;
  const [dataDir, privateFolder] = [temporaryDirectory(), temporaryDirectory()];
  const places = { dataDir, privateFolder, readable: [], hidden: [], writable: [] };
  const launch = new Launch(await policyFor(["sh", "-c", script], places, []), temporaryDirectory(), () => {});
  onTestFinished(() => launch.stop());

  const statuses = [];
  for (const domains of [[], [address], []]) {
    await launch.allow(domains);
    launch.pipe.write("\n");
    statuses.push(String(await once(launch.pipe, "data")));
  }
  expect(statuses).toEqual(["403", "200", "403"]);
});

test("the server's extensions, skills and instructions work inside, read-only, and a child pi's failure is explained", async () => {
  const file = installExtension(`pi.on("input", ({ text }) => ({ action: "transform", text: text + " (seen)" }));`);
  putInPi("AGENTS.md", "Always be brief.");
  putInPi("skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies up\n---\nTidy.");
  const { session, model } = await startSandbox();
  const before = readFileSync(file, "utf8");
  model.reply(bash(`echo >>${file}; echo >${join(file, "../new.js")}`));
  model.reply(bash(`node ${PI} -p Hello </dev/null`));
  model.reply(say("Done."));
  await ask(session, "Hello");

  expect([lines(session)[0], lines(session).at(-1)]).toEqual(["user: Hello (seen)", "notice: child_pi_model"]);
  expect(model.requests[0].body.messages[0].content).toMatch(/Always be brief.*Tidies up/s);
  expect([readFileSync(file, "utf8"), existsSync(join(file, "../new.js"))]).toEqual([before, false]);
});

test("pi's folder stays out of a clone, though it is reached through a link", async () => {
  const dotfiles = temporaryDirectory();
  put(dotfiles, "pi/agent/auth.json", { openai: { type: "api_key", key: MARKER } });
  put(dotfiles, "pi/notes", "");
  symlinkSync(join(dotfiles, "pi"), join(process.env.HOME, ".pi"));
  process.env.PI_CODING_AGENT_DIR = join(process.env.HOME, ".pi/agent");
  const host = await startServer({ workers: true, workspaces: [dotfiles] });
  const { snapshot } = await (await host.connect()).create({ sandbox: true });
  expect(readdirSync(join(snapshot.cwd, "pi"))).toEqual(["notes"]);
  expect(existsSync(join(dotfiles, "pi/agent/auth.json"))).toBe(true);
});

test("the folder of a session that is gone is swept, unless its clone may still be in the making", async () => {
  const dataDir = temporaryDirectory();
  const folders = new SessionFolders(join(dataDir, "sandboxes"));
  const [old, recent] = ["old", "recent"].map((session) => put(folders.folderOf(session), "home/file", ""));
  utimesSync(folders.folderOf("old"), 1, 1);
  await startServer({ workers: true, dataDir });
  await expect.poll(() => existsSync(old)).toBe(false);
  expect(existsSync(recent)).toBe(true);
});
