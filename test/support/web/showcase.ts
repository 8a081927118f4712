/** A conversation that has one of everything, for checks of the whole page and for its picture. */

import { execFileSync } from "node:child_process";
import { put } from "../files.ts";
import { bash, call, say, think, usage } from "../services/model.ts";
import { ask } from "../views.ts";

const BEFORE = `export function backoff(attempt: number): number {
  const ceiling = 250 * 2 ** attempt;
  return ceiling;
}
`;

const ANSWER = `Every client waited exactly as long as every other, so they all came back in the same instant. The wait is now drawn from $[0, \\min(250 \\cdot 2^n, 5000)]$ ms:

\`\`\`ts
const ceiling = Math.min(250 * 2 ** attempt, MAX_WAIT_MS);
return Math.random() * ceiling; // full jitter
\`\`\`

| Attempt | Before | After |
|---|---|---|
| 1 | 500 ms | up to 500 ms |
| 8 | 64 s | up to 5 s |`;

export async function showcase({ model, host, client, session }) {
  const cwd = put(host.workspace, "harbour/src/backoff.ts", BEFORE).replace(/\/src.*/, "");
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@t", ...args], { cwd, stdio: "pipe" });
  for (const args of [["init"], ["add", "."], ["commit", "-m", "first"]]) git(...args);
  await session.setDirectory(cwd);
  for (const name of ["Upgrade the database driver", "Why is the nightly build slow?"])
    await client.create({ name, cwd });

  const edits = [
    { oldText: "export function", newText: "const MAX_WAIT_MS = 5000;\n\nexport function" },
    {
      oldText: "250 * 2 ** attempt;\n  return ceiling;",
      newText: "Math.min(250 * 2 ** attempt, MAX_WAIT_MS);\n  return Math.random() * ceiling; // full jitter",
    },
  ];
  model.reply(think("A spike after each restart suggests clients in step."), call("read", { path: "src/backoff.ts" }));
  model.reply(say("The wait has no jitter and no ceiling."), call("edit", { path: "src/backoff.ts", edits }));
  model.reply(bash("git -c color.ui=always diff --stat"));
  model.reply(say(ANSWER), usage(14_200, 310));
  await session.rename("Reconnect storm after a restart");
  await ask(session, "After each restart the server is hit by every client at once. Find out why, and fix it.");
}
