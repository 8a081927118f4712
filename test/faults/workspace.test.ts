/** SIGKILL at chosen points in the work on a directory. The server kills itself there, or has its git do so. */

import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { contentsOf } from "../server/workspace/directories.ts";
import { newRepository, wrapGit } from "../server/workspace/repositories.ts";
import { isRunning, preloading, spawnServer } from "../support/command.ts";
import { put, temporaryDirectory } from "../support/files.ts";
import { scriptModel } from "../support/pier.ts";
import { configureGit, noticesIn, runTurn } from "../support/projects.ts";
import { bash } from "../support/services/model.ts";
import { watchTerminal } from "../support/terminals.ts";
import { until } from "../support/views.ts";

test("a kill in a checkpoint, a rewind or the making of a worktree loses nothing and leaves nothing half done", async () => {
  configureGit();
  const { root, git, commit } = newRepository();
  commit({ a: "0", b: "0", c: "0" });
  const triggers = temporaryDirectory();
  const arm = (name) => writeFileSync(join(triggers, name), "");
  // The first leaves git's lock behind, as a git that was killed would.
  wrapGit(`
    case "$*" in
      *"update-index --add"*) rm ${triggers}/checkpoint 2>/dev/null && touch "$GIT_INDEX_FILE.lock" && kill -9 $PPID && exit 1;;
      *"reset --hard"*) rm ${triggers}/worktree 2>/dev/null && kill -9 $PPID && exit 1;;
    esac`);
  const killsAtSecondFile = preloading(`
    const fs = require("node:fs");
    const { rename } = fs.promises;
    fs.promises.rename = (from, to) => {
      if (String(to).endsWith("/b") && fs.existsSync("${triggers}/rewind")) {
        fs.rmSync("${triggers}/rewind");
        process.kill(process.pid, "SIGKILL");
      }
      return rename(from, to);
    };
    require("node:module").syncBuiltinESMExports();`);
  const model = await scriptModel();
  const host = await spawnServer([], { cwd: root, ...killsAtSecondFile });
  const client = await host.connect();
  const session = await client.create();

  // The checkpoint after a run.
  const terminal = await watchTerminal(session, (await session.terminals.open()).id);
  terminal.terminal.write("echo shell $$\r");
  await terminal.shows(/shell \d+/);
  model.reply(bash(`for name in a b c; do printf 1 > $name; done; touch ${triggers}/checkpoint`));
  const { id: prompt } = await session.prompt("change them");
  await host.process.ended;
  await expect.poll(() => isRunning(/shell (\d+)/.exec(terminal.text())[1])).toBe(false);
  await host.start();
  await until(session, ({ confirmed, phase }) => confirmed && phase === "idle");
  expect([session.snapshot.terminals, (await session.previewRewind(prompt)).total]).toEqual([undefined, 3]);

  // A rewind, between two files. Somebody edits one that it has not reached.
  arm("rewind");
  const rewinding = session.rewind(prompt, { files: true });
  await host.process.ended;
  expect(contentsOf(root)).toMatchObject({ a: "0", b: "1", c: "1" });
  put(root, "c", "edited meanwhile");
  await host.start();
  const { id } = await rewinding;
  expect([contentsOf(root), noticesIn(session).at(-1)]).toEqual([
    { a: "0", b: "0", c: "edited meanwhile" },
    expect.stringMatching(/restored the rest|rewound/),
  ]);
  await session.undo(id, { keep: ["c"] });
  expect(contentsOf(root)).toEqual({ a: "1", b: "1", c: "edited meanwhile" });

  // A worktree that has its branch and no files.
  arm("worktree");
  const creating = client.create({ worktree: { branch: "task" } });
  await host.process.ended;
  expect(existsSync(join(host.dataDir, "worktrees", readdirSync(join(host.dataDir, "worktrees")).at(-1), ".git"))).toBe(
    true,
  );
  await host.start();
  const made = await creating;
  expect(contentsOf(made.snapshot.cwd)).toEqual({ a: "0", b: "0", c: "0" });
  expect([git("worktree", "list").trim().split("\n").length, (await client.list()).sessions.length]).toEqual([2, 2]);
  await made.rewind(await runTurn(model, made, "rm a"));
  expect(contentsOf(made.snapshot.cwd).a).toBe("0");
}, 120_000);
