/** `pier ls`: every session, one to a line, the most recently changed first. */

import { type Pier, projectOf, type SessionSummary } from "../index.ts";
import { allSessionIds, sessionPages, shortIds } from "./ids.ts";
import { localTime, oneLine } from "./terminal.ts";

const TITLE_LENGTH = 60;
const STATE_WIDTH = "stopped".length;

export interface ListOptions {
  archived?: boolean | undefined;
  json?: boolean | undefined;
}

export async function listSessions(pier: Pier, { archived, json }: ListOptions): Promise<void> {
  const { stdout } = process;
  const sessions: SessionSummary[] = [];
  for await (const page of sessionPages(pier, archived)) {
    sessions.push(...page);
    if (!json && !stdout.isTTY) stdout.write(page.map(toPlainLine).join(""));
  }

  if (json) stdout.write(`${JSON.stringify(sessions, null, 2)}\n`);
  else if (sessions.length === 0 && !archived)
    process.stderr.write('No sessions yet. Start one with: pier -p "your prompt"\n');
  else if (stdout.isTTY) stdout.write(toTable(sessions, shortIds(await allSessionIds(pier)), pier.access.user?.id));
}

/** For a person: short ids, and the outcome in place of "idle". */
function toTable(sessions: SessionSummary[], short: Map<string, string>, me: string | undefined): string {
  const rows = sessions.map((session) => {
    return { session, id: oneLine(short.get(session.id) ?? session.id), cost: costOf(session) ?? "-" };
  });
  const idWidth = rows.reduce((most, { id }) => Math.max(most, id.length), 0);
  const costWidth = rows.reduce((most, { cost }) => Math.max(most, cost.length), 0);
  const lines = rows.map(({ session, id, cost }) => {
    const state = activityOf(session) ?? session.outcome ?? "idle";
    const columns = [id.padEnd(idWidth), state.padEnd(STATE_WIDTH), cost.padStart(costWidth), ...describe(session)];
    if (session.owner && session.owner.id !== me) columns.push(`(${oneLine(session.owner.name)}'s)`);
    if (session.formerOwner) columns.push(`(was ${oneLine(session.formerOwner)}'s)`);
    return `${columns.join("  ")}\n`;
  });
  return lines.join("");
}

/** For a script, which may rely on the whole id, on "idle" and on the columns' order. So the rest comes last. */
function toPlainLine(session: SessionSummary): string {
  const columns = [session.id, (activityOf(session) ?? "idle").padEnd(STATE_WIDTH), ...describe(session)];
  const cost = costOf(session);
  if (session.outcome && session.outcome !== "done") columns.push(session.outcome);
  if (cost) columns.push(cost);
  return `${columns.join("  ")}\n`;
}

function activityOf({ waiting, running }: SessionSummary): string | undefined {
  if (waiting) return "waiting";
  return running ? "running" : undefined;
}

function costOf({ cost }: SessionSummary): string | undefined {
  return cost ? `$${cost.toFixed(cost < 0.1 ? 3 : 2)}` : undefined;
}

function describe({ updatedAt, name, preview, cwd, sandbox }: SessionSummary): string[] {
  const title = name === null ? shorten(oneLine(preview || "(empty)")) : oneLine(name);
  return [localTime(updatedAt), title, oneLine(sandbox ? `${projectOf({ cwd, sandbox })} (sandbox)` : cwd)];
}

function shorten(text: string): string {
  const characters = [...text];
  return characters.length > TITLE_LENGTH ? `${characters.slice(0, TITLE_LENGTH - 1).join("")}…` : text;
}
