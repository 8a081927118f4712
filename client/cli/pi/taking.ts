/** `pier pi --session`: takes a hosted session into the terminal. */

import { existsSync } from "node:fs";
import { createInterface } from "node:readline/promises";
import { setTimeout as delay } from "node:timers/promises";
import type { Approvals, Pier } from "../../index.ts";
import { machineName } from "../holder.ts";
import { localTime, oneLine, warn } from "../terminal.ts";
import { writeSessionFile } from "./session-file.ts";

const RETRY_MS = 250;
const OFFERED = 20;

const WAITS = {
  run: "waiting for the session's turn to end",
  terminal: "waiting, since another terminal holds the session; quit pi there, or take the session over in a browser",
};

export interface Taken {
  session: string;
  file: string;
  cwd: string;
  approvals: Approvals;
}

export async function pickSession(pier: Pier): Promise<string> {
  const sessions = (await pier.list()).sessions.slice(0, OFFERED);
  if (sessions.length === 0) throw new Error("The server has no sessions.");
  if (!process.stdin.isTTY) throw new Error("--session needs an id here. Find it with: pier ls");
  for (const [index, { name, preview, cwd, updatedAt }] of sessions.entries()) {
    const title = oneLine(name ?? preview ?? "New session").slice(0, 50);
    process.stderr.write(`${String(index + 1).padStart(2)}  ${localTime(updatedAt)}  ${title}  ${oneLine(cwd)}\n`);
  }
  const lines = createInterface({ input: process.stdin, output: process.stderr });
  const typed = await lines.question("Which session? ").finally(() => lines.close());
  const chosen = sessions[Number(typed.trim() || Number.NaN) - 1];
  if (!chosen) throw new Error(`Give a number from 1 to ${sessions.length}.`);
  return chosen.id;
}

/** The session is held before it is read, so that nothing can be added to it in between. */
export async function takeSession(pier: Pier, session: string, holder: string): Promise<Taken> {
  const approvals = await waitForHold(pier, session, holder);
  try {
    const exported = await (await pier.export(session)).text();
    const { cwd: own } = JSON.parse(exported.slice(0, exported.indexOf("\n"))) as { cwd: string };
    const cwd = existsSync(own) ? own : process.cwd();
    if (cwd !== own) warn(`this machine has no ${own}, so the session goes on in ${cwd}`);
    return { session, file: await writeSessionFile(exported, cwd), cwd, approvals };
  } catch (error) {
    await pier.sendAsHolder("release", { session, holder });
    throw error;
  }
}

/** Resolves with the session's approvals setting. */
async function waitForHold(pier: Pier, session: string, holder: string): Promise<Approvals> {
  let told: string | undefined;
  while (true) {
    const { waitsFor, approvals } = await pier.sendAsHolder("hold", { session, holder, machine: machineName() });
    if (!waitsFor) return approvals;
    if (waitsFor !== told) warn(WAITS[waitsFor]);
    told = waitsFor;
    await delay(RETRY_MS);
  }
}
