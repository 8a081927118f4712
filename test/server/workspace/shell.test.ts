import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { takeCheckpoint } from "../../../server/workspace/checkpoints/take.ts";
import { tryInShell } from "../../../server/workspace/git/shell.ts";
import { isRunning } from "../../support/command.ts";
import { put, temporaryDirectory } from "../../support/files.ts";
import { wrapGit } from "./repositories.ts";

async function run(words, more) {
  const usual = { environment: { PATH: process.env.PATH }, variables: {}, timeoutMs: 60_000 };
  const outcome = await tryInShell({ words, ...usual, ...more });
  return outcome.output ?? outcome;
}

const script = (text, more) => run(["sh", "-c", text], more);

test("any text reaches the program as it is, in an argument or a variable", async () => {
  const special = fc.constantFrom(
    "'",
    '"',
    "\\",
    "\n",
    "$(echo x)",
    "`echo x`",
    "$HOME",
    "*",
    "~",
    ";",
    " ",
    "Á",
    "😀",
  );
  const text = fc.array(fc.oneof(special, fc.string())).map((parts) => parts.join(""));
  await fc.assert(
    fc.asyncProperty(text, async (word) => {
      const output = await run(["sh", "-c", 'printf "%s\\0%s" "$1" "$WORD"', "sh", word], {
        variables: { WORD: word },
      });
      expect(Buffer.from(output, "latin1").toString()).toBe(`${word}\0${word}`);
    }),
  );
});

test("a shell is used again, but keeps no variable, and is not used for another environment or while it is busy", async () => {
  const environment = { PATH: process.env.PATH, OWN: "one" };
  const report = async (more) => (await script('printf %s "$PPID,$OWN,$ADDED"', { environment, ...more })).split(",");
  const [shell, ...first] = await report({ variables: { ADDED: "yes" } });
  expect(first).toEqual(["one", "yes"]);
  const [again, beside] = await Promise.all([report(), report()]);
  expect([again, beside[0] === shell]).toEqual([[shell, "one", ""], false]);
  expect((await report({ environment: { ...environment, OWN: "two" } }))[1]).toBe("two");
});

test("a command that fails, is missing, prints too much or ends its shell has failed, and the next one works", async () => {
  for (const failing of ["echo some; exit 1", "no-such-program", "yes", "kill -9 $PPID"]) {
    expect([await script(failing), await script("cat; printf next")]).toEqual(["failed", "next"]);
  }
});

test("a command that takes too long is ended with its shell", async () => {
  const file = join(temporaryDirectory(), "pid");
  const outputs = [];
  // The limit may pass before the command has begun, so it grows until the command has noted its id.
  for (let timeoutMs = 50; !existsSync(file); timeoutMs *= 2) {
    outputs.push(await script(`echo $$ > ${file}.new; mv ${file}.new ${file}; exec sleep 600`, { timeoutMs }));
  }
  expect(new Set(outputs)).toEqual(new Set(["timedOut"]));
  await expect.poll(() => isRunning(Number(readFileSync(file, "utf8")))).toBe(false);
});

test("a command is ended when the program that started it exits", async () => {
  const file = join(temporaryDirectory(), "pid");
  const words = ["sh", "-c", `echo $$ > ${file}.new; mv ${file}.new ${file}; exec sleep 600`];
  const program = `
    import { existsSync } from "node:fs";
    import { tryInShell } from "${new URL("../../../dist/server/workspace/git/shell.js", import.meta.url)}";
    void tryInShell({ words: ${JSON.stringify(words)}, environment: process.env, variables: {}, timeoutMs: 600_000 });
    setInterval(() => existsSync("${file}") && process.exit(), 5);`;
  expect(spawnSync(process.execPath, ["--input-type=module", "-e", program]).status).toBe(0);
  await expect.poll(() => isRunning(Number(readFileSync(file, "utf8")))).toBe(false);
});

test("a checkpoint scans from a shell, whatever its directory is called, and still reports git's own error", async () => {
  const root = join(temporaryDirectory(), "it's $(a)\n dir");
  put(root, "a", "1");
  const place = { root, store: join(temporaryDirectory(), "store"), dataDir: undefined };
  const { checkpoint: first } = await takeCheckpoint(place);

  const notes = temporaryDirectory();
  wrapGit(`case "$*" in *" diff-files "*|*" ls-files "*)
    echo $PPID >> ${notes}/parents
    [ -e ${notes}/fail ] && echo "fatal: made up" >&2 && exit 128
  esac`);
  put(root, "b", "2");
  expect((await takeCheckpoint(place)).checkpoint.tree).not.toBe(first.tree);
  const parents = readFileSync(join(notes, "parents"), "utf8").trim().split("\n").map(Number);
  expect(parents.map((parent) => parent === process.pid)).toEqual([false, false]);

  put(notes, "fail", "");
  await expect(takeCheckpoint(place)).rejects.toThrow("fatal: made up");
});
