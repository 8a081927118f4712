/** `pier ls`: every session, one to a line, the most recently changed first. */

import type { Pier, SessionSummary } from "../index.ts";
import { localTime, oneLine } from "./terminal.ts";

const TITLE_LENGTH = 60;

export interface ListOptions {
  archived?: boolean | undefined;
  json?: boolean | undefined;
}

export async function listSessions(pier: Pier, { archived, json }: ListOptions): Promise<void> {
  const sessions: SessionSummary[] = [];
  let cursor: string | undefined;
  do {
    const page = await pier.list({ archived, cursor });
    sessions.push(...page.sessions);
    if (!json) process.stdout.write(page.sessions.map(toLine).join(""));
    cursor = page.next ?? undefined;
  } while (cursor !== undefined);

  if (json) process.stdout.write(`${JSON.stringify(sessions, null, 2)}\n`);
  else if (sessions.length === 0 && !archived)
    process.stderr.write('No sessions yet. Start one with: pier -p "your prompt"\n');
}

function toLine(session: SessionSummary): string {
  const state = session.waiting ? "waiting" : session.running ? "running" : "idle   ";
  const title = session.name === null ? shorten(oneLine(session.preview || "(empty)")) : oneLine(session.name);
  return `${[session.id, state, localTime(session.updatedAt), title, oneLine(session.cwd)].join("  ")}\n`;
}

function shorten(text: string): string {
  const characters = [...text];
  return characters.length > TITLE_LENGTH ? `${characters.slice(0, TITLE_LENGTH - 1).join("")}…` : text;
}
