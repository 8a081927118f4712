/** The managers are stand-ins, which run the command in the file that Pier wrote. */

import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { lastingNode } from "../../../bin/background/service/environment.ts";
import { propertyList } from "../../../bin/background/service/property-list.ts";
import { unitFile } from "../../../bin/background/service/unit-file.ts";
import {
  defaultDataDir,
  endServerAfterwards,
  linkIn,
  PYTHON,
  serverPid,
  standInManager,
} from "../../support/background.ts";
import { isRunning, pier } from "../../support/command.ts";
import { put, temporaryDirectory } from "../../support/files.ts";
import { connectTo, startServer } from "../../support/pier.ts";
import { reservePort } from "../../support/services/ports.ts";
import { findProgram } from "../../support/services/programs.ts";
import { SOAKING } from "../../support/soak.ts";

// biome-ignore lint/suspicious/noTemplateCurlyInString: systemd would expand this.
const AWKWARD = "a b %h $HOME ${HOME} \"c' \\ [d]* <&> é";
const FILES = { linux: ".config/systemd/user/pier.service", darwin: "Library/LaunchAgents/pi-pier.plist" };
const INSTALL = ["service", "install", "--port", "0"];

const fileFor = (platform) => join(process.env.HOME, FILES[platform]);
const environmentOf = (pid) => readFileSync(`/proc/${pid}/environ`, "utf8").split("\0");
const failure = (text) => ({ code: 1, stderr: expect.stringContaining(text) });

describe.runIf(process.platform === "linux" && existsSync(PYTHON)).each(["linux", "darwin"])("on %s", (platform) => {
  test("the service is installed with awkward values, updated, stopped and removed", async () => {
    const manager = standInManager(platform);
    const cwd = temporaryDirectory();
    const [first, second, dataDir] = [`${AWKWARD} `, "two\nlines", `data ${AWKWARD}`].map((name) => join(cwd, name));
    for (const path of [first, second]) mkdirSync(path);
    endServerAfterwards(dataDir);
    const env = { PIER_TOKEN: "my-token", PIER_GRACE: "45s", MY_KEY: `${AWKWARD}\n\`x\``, OTHER_API_KEY: "left-out" };
    const flags = ["--data-dir", `data ${AWKWARD}`, "--workspace", `${AWKWARD} `, "--workspace", "two\nlines"];

    const installed = await manager.pier([...INSTALL, ...flags, "--checkpoints", "off", "--env", "MY_KEY"], {
      cwd,
      env,
    });
    expect(installed.code, installed.stderr).toBe(0);
    expect(installed.stderr).toContain("does not have these variables of this shell: OTHER_API_KEY\n");
    expect(installed.stderr).toContain(platform === "linux" ? "loginctl enable-linger" : "while you are logged in");
    const { url, token } = linkIn(installed.stdout);
    expect(token).toBe("my-token");
    expect((await (await connectTo(url, token)).browse()).directories).toEqual([first, second]);

    const pid = serverPid(dataDir);
    expect(environmentOf(pid)).toContain(`MY_KEY=${env.MY_KEY}`);
    expect(environmentOf(pid).join()).toContain(`PATH=${process.env.PATH.split(":")[0]}:`);
    expect(environmentOf(pid).join()).not.toContain("left-out");
    expect(statSync(fileFor(platform)).mode & 0o777).toBe(0o600);
    if (platform === "linux") {
      expect(manager.state()).toMatchObject({ enabled: true, unit: expect.stringContaining("TimeoutStopSec=60\n") });
      expect(manager.state().unit).not.toContain("my-token");
      expect(statSync(join(dataDir, "service.env")).mode & 0o777).toBe(0o600);
    } else expect(manager.state().agent).toMatchObject({ Label: "pi-pier", KeepAlive: true, ExitTimeOut: 60 });

    const status = await manager.pier(["service", "status"]);
    expect(status).toMatchObject({ code: 0, stdout: expect.stringContaining(`as process ${pid}, at ${url}\n`) });
    expect(status.stdout).toContain("--checkpoints off");
    expect(status.stdout + readFileSync(join(dataDir, "server.log"), "utf8")).not.toContain("my-token");

    endServerAfterwards();
    manager.change({ linger: true });
    const updated = await manager.pier(INSTALL);
    expect(updated).toMatchObject({ code: 0, stderr: expect.stringMatching(/updated .*no longer has.*MY_KEY/s) });
    expect(updated.stderr).not.toContain("linger");
    expect([isRunning(pid), existsSync(join(dataDir, "service.env"))]).toEqual([false, false]);

    const next = serverPid();
    expect(await manager.pier(["stop"])).toMatchObject({ code: 0, stderr: expect.stringContaining("next login") });
    expect([isRunning(next), manager.state().active]).toEqual([false, false]);
    expect(await manager.pier(["service", "status"])).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/^The service is stopped/),
    });

    expect((await manager.pier(["service", "uninstall"])).code).toBe(0);
    const left = [fileFor(platform), ...["service.env", "pier.db"].map((name) => join(defaultDataDir(), name))];
    expect(left.map(existsSync)).toEqual([false, false, true]);
    expect(manager.state().enabled).toBeFalsy();
  });

  test.runIf(SOAKING || platform === "linux")(
    "a first install that fails says why, and leaves no service",
    async () => {
      const manager = standInManager(platform);
      const database = `postgres://me:my-password@127.0.0.1:${await reservePort()}/pier`;
      const failed = await manager.pier([...INSTALL, "--database", database]);
      expect(failed).toMatchObject({ code: 1, stderr: expect.stringMatching(/PostgreSQL.* was not installed\.\n$/) });
      expect([fileFor(platform), join(defaultDataDir(), "service.env")].map(existsSync)).toEqual([false, false]);
      expect(manager.state().active).toBe(false);
      expect(manager.state().command.join()).not.toContain("my-password");
      expect(manager.state().variables.PIER_DATABASE).toBe(database);
    },
  );

  test.runIf(SOAKING)("an update that fails leaves the earlier service running", async () => {
    const manager = standInManager(platform);
    endServerAfterwards();
    const port = String(await reservePort());
    const { url } = linkIn((await manager.pier([...INSTALL, "--port", port])).stdout);
    const [before, pid] = [readFileSync(fileFor(platform), "utf8"), serverPid()];

    expect(await manager.pier([...INSTALL, "--workspace", "missing"])).toMatchObject(failure("is not a directory"));
    expect(isRunning(pid)).toBe(true);

    const taken = new URL((await startServer()).url).port;
    expect(await manager.pier([...INSTALL, "--port", taken])).toMatchObject(failure("keeps its earlier settings"));
    expect(readFileSync(fileFor(platform), "utf8")).toBe(before);
    await expect.poll(async () => (await fetch(`${url}/readyz`)).status).toBe(200);

    // Between a crash and the restart there is no process, but the manager still has to be told.
    process.kill(manager.state().pid, "SIGKILL");
    await expect.poll(() => isRunning(manager.state().pid)).toBe(false);
    expect((await manager.pier(["service", "status"])).stdout).toMatch(/will start it again.*The log ends with/s);
    expect((await manager.pier(["stop"])).stdout).toBe("Pier has stopped.\n");
    expect(manager.state().active).toBe(false);
  });

  test("with no manager for this user, nothing is written", async () => {
    const manager = standInManager(platform, { unreachable: true });
    expect(await manager.pier(INSTALL)).toMatchObject(failure('or use "pier serve --detach"'));
    expect([fileFor(platform), defaultDataDir()].map(existsSync)).toEqual([false, false]);
  });
});

test.runIf(existsSync(PYTHON))("what stands in the way is named, and left alone", async () => {
  const manager = standInManager("linux");
  const mistaken = await manager.pier([...INSTALL, "--env", "KEY=my-key"]);
  expect(mistaken).toMatchObject(failure("only a variable's name"));
  expect(mistaken.stderr).not.toContain("my-key");
  // Many keys are spelt as a name could be, and `--env $KEY` is an easy slip.
  const expanded = await manager.pier([...INSTALL, "--env", "gsk_myKey123"]);
  expect(expanded).toMatchObject(failure("not set here"));
  expect(expanded.stderr).not.toContain("myKey");
  expect(await manager.pier(["service", "uninstall"])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/not installed/),
  });

  await startServer({ dataDir: defaultDataDir() });
  expect(await manager.pier(INSTALL)).toMatchObject(failure("already running"));

  const own = put(process.env.HOME, FILES.linux, "[Service]\n");
  for (const args of [INSTALL, ["service", "uninstall"]]) {
    expect(await manager.pier(args)).toMatchObject(failure("was not written by Pier"));
  }
  expect(readFileSync(own, "utf8")).toBe("[Service]\n");
  expect(await standInManager("freebsd").pier(INSTALL)).toMatchObject(failure("and this is freebsd"));
});

test.runIf(process.platform === "linux")("a system with no systemctl is told of --detach", async () => {
  expect(await pier(INSTALL, { env: { PATH: temporaryDirectory() } })).toMatchObject(failure("there is no systemctl"));
});

const SERVICE = {
  command: [process.execPath, "serve", AWKWARD, "two\nlines", ";", ""],
  directory: `/${AWKWARD}\\`,
  environment: {},
  dataDir: "/data",
  logFile: `/${AWKWARD}/server.log`,
  stopTimeoutMs: 23_000,
};

test.runIf(findProgram("systemd"))("systemd finds no fault in the unit, and reads each value as it was meant", () => {
  const folder = temporaryDirectory();
  const file = put(folder, "pier.service", unitFile(SERVICE, "/100% [mine]/service.env"));
  const verify = (level) => {
    const env = { HOME: folder, XDG_RUNTIME_DIR: folder, SYSTEMD_LOG_LEVEL: level };
    return spawnSync(findProgram("systemd"), ["--user", "--man=no", "verify", file], { env, encoding: "utf8" });
  };
  expect(verify("info")).toMatchObject({ status: 0, stdout: "", stderr: "" });

  // At this level it prints what it has parsed. It quotes the command as a shell would, with `$$` not yet halved.
  const { stdout } = verify("debug");
  expect(stdout).toContain(`WorkingDirectory: ${SERVICE.directory}\n`);
  expect(stdout).toContain("EnvironmentFile: /100% \\[mine\\]/service.env\n");
  expect(stdout).toMatch(/Restart: always\n.*TimeoutStopSec: 23s\n/s);
  const quoted = AWKWARD.replaceAll("$", () => "$$").replace(/["\\$]/g, "\\$&");
  expect(stdout).toContain(`serve "${quoted}" "two\\nlines" ";" ""\n`);
});

test("a value that a format cannot hold is refused", () => {
  expect(() => unitFile({ ...SERVICE, directory: "/two\nlines" }, "/env")).toThrow(/has a line break/);
  expect(() => unitFile({ ...SERVICE, command: ["/it's/node"] }, "/env")).toThrow(/has a quote/);
  expect(() => propertyList({ ...SERVICE, environment: { KEY: "a\u0001" } })).toThrow(/KEY, which has a control/);
});

test("a Node from Homebrew is named by the link that outlasts an upgrade", () => {
  const prefix = temporaryDirectory();
  const node = join(prefix, "Cellar/node@24/24.1.0/bin/node");
  expect(lastingNode(node)).toBe(node);
  const link = put(prefix, "opt/node@24/bin/node", "");
  expect(lastingNode(node)).toBe(link);
});
