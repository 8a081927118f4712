/** `pier ls`: every session, one to a line, the most recently changed first. */

import type { Pier, SessionSummary } from "../index.ts";
import { oneLine } from "./terminal.ts";

const TITLE_LENGTH = 60;

export async function listSessions(pier: Pier): Promise<void> {
  let page = await pier.list();
  if (page.sessions.length === 0) process.stderr.write('No sessions yet. Start one with: pier -p "your prompt"\n');
  while (true) {
    process.stdout.write(page.sessions.map(toLine).join(""));
    if (page.next === null) return;
    page = await pier.list({ cursor: page.next });
  }
}

function toLine(session: SessionSummary): string {
  const state = session.running ? "running" : "idle   ";
  const title = session.name === null ? shorten(oneLine(session.preview || "(empty)")) : oneLine(session.name);
  return `${[session.id, state, localTime(session.updatedAt), title, oneLine(session.cwd)].join("  ")}\n`;
}

function shorten(text: string): string {
  const characters = [...text];
  return characters.length > TITLE_LENGTH ? `${characters.slice(0, TITLE_LENGTH - 1).join("")}…` : text;
}

/** Sweden writes dates as 2026-01-31 14:05, which sorts and is plain to everyone. */
function localTime(time: number): string {
  return new Date(time).toLocaleString("sv-SE", { dateStyle: "short", timeStyle: "short" });
}
