/** Works out from the flags which session a command means. */

import { realpath } from "node:fs/promises";
import { expandPath } from "../../local/paths.ts";
import { type CreateOptions, type Pier, PierError, type Session, type ThinkingLevel } from "../index.ts";
import { serverIsLocal } from "./locate.ts";
import { warn } from "./terminal.ts";

export interface SessionFlags {
  session?: string | undefined;
  continue?: boolean | undefined;
  cwd?: string | undefined;
  provider?: string | undefined;
  model?: string | undefined;
  thinking?: ThinkingLevel | undefined;
  name?: string | undefined;
}

/** The session that the flags name, set up as they say, or else a new one. A guest has only one. */
export async function chooseSession(pier: Pier, flags: SessionFlags): Promise<Session> {
  const { name, thinking: thinkingLevel } = flags;
  if (flags.provider && !flags.model) throw new Error("--provider needs --model too.");
  const model = flags.provider ? `${flags.provider}/${flags.model}` : flags.model;
  const id = await existingSession(pier, flags);
  if (id === undefined) return create(pier, { name, model, thinkingLevel }, flags.cwd);

  const session = await pier.attach(id);
  if (model) await session.setModel(model);
  if (thinkingLevel) await session.setThinkingLevel(thinkingLevel);
  if (name) await session.rename(name);
  return session;
}

export async function existingSession(pier: Pier, flags: SessionFlags): Promise<string | undefined> {
  if (flags.session === undefined) return pier.access.session ?? (flags.continue ? latest(pier, flags.cwd) : undefined);
  if (flags.session.trim() === "") throw new Error("The session's id is empty. Find it with: pier ls");
  if (flags.continue || flags.cwd) throw new Error("A session's id goes with neither --continue nor --cwd.");
  return flags.session.trim();
}

/** The most recently changed one of the directory. On another machine there is no "here", so any will do. */
async function latest(pier: Pier, directory: string | undefined): Promise<string | undefined> {
  const here = serverIsLocal() ? await realpath(expandPath(directory ?? ".")).catch(() => "") : directory;
  const cwd = here?.replace(/(?<=.)\/+$/, "");
  let cursor: string | undefined;
  do {
    const { sessions, next } = await pier.list({ cursor });
    const found = sessions.find((session) => cwd === undefined || session.cwd === cwd);
    if (found) return found.id;
    cursor = next ?? undefined;
  } while (cursor !== undefined);
  warn(`there is no session${cwd ? ` in ${cwd}` : ""} to continue`);
  return undefined;
}

/** Runs where the command was typed if the server allows that, and otherwise in the server's own workspace. */
async function create(pier: Pier, options: CreateOptions, cwd: string | undefined): Promise<Session> {
  if (!serverIsLocal()) return pier.create({ ...options, cwd });
  try {
    return await pier.create({ ...options, cwd: expandPath(cwd ?? ".") });
  } catch (error) {
    if (cwd !== undefined || !(error instanceof PierError) || error.code !== "bad_directory") throw error;
    const session = await pier.create(options);
    warn(`this directory is outside the server's workspaces; using ${session.view.cwd}`);
    return session;
  }
}
