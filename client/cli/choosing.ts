/** Works out from the flags which session a command means. */

import { realpath } from "node:fs/promises";
import { expandPath } from "../../local/paths.ts";
import {
  type Approvals,
  type CreateOptions,
  LIMITS,
  type Pier,
  PierError,
  projectOf,
  type Session,
  type ThinkingLevel,
} from "../index.ts";
import { sessionId } from "./ids.ts";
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
  approvals?: Approvals | undefined;
  spendingCap?: number | "none" | undefined;
  sandbox?: boolean | undefined;
  worktree?: boolean | undefined;
  /** These two imply `worktree`. */
  base?: string | undefined;
  branch?: string | undefined;
  mode?: "text" | "json" | "rpc" | undefined;
}

/**
 * Attaches the session that the flags name and applies their settings, or else creates a session. A guest always gets
 * the session that their link is for.
 * @param prompt Names a worktree's branch, if nothing else does.
 */
export async function chooseSession(pier: Pier, flags: SessionFlags, prompt = ""): Promise<Session> {
  const { name, thinking: thinkingLevel, approvals } = flags;
  const spendingCap = flags.spendingCap === "none" ? null : flags.spendingCap;
  if (flags.provider && !flags.model) throw new Error("--provider needs --model too.");
  const model = flags.provider ? `${flags.provider}/${flags.model}` : flags.model;
  const id = await existingSession(pier, flags);
  const { base, branch } = flags;
  const label = (name ?? prompt).slice(0, LIMITS.nameLength).toWellFormed();
  const wantsWorktree = flags.worktree || base !== undefined || branch !== undefined;
  if (wantsWorktree && id !== undefined) throw new Error("--worktree, --base and --branch are only for a new session.");
  const options = { name, model, thinkingLevel, approvals, spendingCap: spendingCap ?? undefined };
  if (id === undefined && (wantsWorktree || flags.sandbox)) {
    const sandbox = flags.sandbox ? { sandbox: true } : {};
    return createWithOwnFiles(pier, { ...options, ...sandbox, worktree: { base, branch, label } }, flags);
  }
  if (id === undefined) return create(pier, options, flags);

  const session = await pier.attach(id);
  if (flags.sandbox && !session.snapshot.sandbox) {
    await session.sandbox.enter();
    warn(`moved the session into a sandbox, in ${session.snapshot.cwd}`);
  }
  if (approvals) await session.setApprovals(approvals);
  if (spendingCap !== undefined) await session.setSpendingCap(spendingCap);
  if (model) await session.setModel(model);
  if (thinkingLevel) await session.setThinkingLevel(thinkingLevel);
  if (name) await session.rename(name);
  return session;
}

export async function existingSession(pier: Pier, flags: SessionFlags): Promise<string | undefined> {
  if (flags.session === undefined) return pier.access.session ?? (flags.continue ? latest(pier, flags.cwd) : undefined);
  if (flags.continue || flags.cwd) throw new Error("A session's id goes with neither --continue nor --cwd.");
  return sessionId(pier, flags.session);
}

/**
 * Finds the person's most recently changed session in the directory. A remote server does not share our current directory, so there a
 * session of any directory counts, unless `directory` is given.
 */
async function latest(pier: Pier, directory: string | undefined): Promise<string | undefined> {
  const here = serverIsLocal() ? await realpath(expandPath(directory ?? ".")).catch(() => "") : directory;
  const cwd = here?.replace(/(?<=.)\/+$/, "");
  let cursor: string | undefined;
  do {
    const { sessions, next } = await pier.list({ cursor });
    const own = sessions.filter(({ owner }) => owner?.id === pier.access.user?.id);
    const found = own.find((session) => cwd === undefined || session.cwd === cwd || projectOf(session) === cwd);
    if (found) return found.id;
    cursor = next ?? undefined;
  } while (cursor !== undefined);
  warn(`there is no session${cwd ? ` in ${cwd}` : ""} to continue`);
  return undefined;
}

/**
 * Creates a session in the current directory. If the server does not allow that directory, a script falls back to the
 * server's first workspace, and a person at a terminal gets the error.
 */
async function create(pier: Pier, options: CreateOptions, { cwd, mode }: SessionFlags): Promise<Session> {
  if (!serverIsLocal()) return pier.create({ ...options, cwd });
  try {
    return await pier.create({ ...options, cwd: expandPath(cwd ?? ".") });
  } catch (error) {
    const outside = error instanceof PierError && error.code === "bad_directory";
    if (!outside || cwd !== undefined || atTerminal(mode)) throw error;
    const session = await pier.create(options);
    warn(`this directory is outside the server's workspaces; using ${session.view.cwd}`);
    return session;
  }
}

/** In a worktree or a sandbox. It does not fall back to the first workspace, which may be another repository. */
async function createWithOwnFiles(pier: Pier, options: CreateOptions, { cwd }: SessionFlags): Promise<Session> {
  const session = await pier.create({ ...options, cwd: serverIsLocal() ? expandPath(cwd ?? ".") : cwd });
  const { worktree, cwd: directory } = session.snapshot;
  warn(`working ${worktree ? `on the branch ${worktree.branch}` : "in a sandbox"}, in ${directory}`);
  return session;
}

/**
 * Whether a person is running the command. One stream on a terminal is enough, since a person also types
 * `git diff | pier -p … > review.txt`. With RPC, stderr does not count: a program that drives Pier through two pipes
 * usually passes its own stderr on.
 */
function atTerminal(mode: SessionFlags["mode"]): boolean {
  const { stdin, stdout, stderr } = process;
  const streams = mode === "rpc" ? [stdin, stdout] : [stdin, stdout, stderr];
  return streams.some((stream) => stream.isTTY);
}
