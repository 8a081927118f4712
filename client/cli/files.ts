/** `pier import` and `pier export`. */

import { existsSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { setTimeout as delay } from "node:timers/promises";
import { findPiFiles, readPiHeader, sessionFilesIn } from "../../local/pi-sessions.ts";
import { fileTooLarge, messageOf } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { type Pier, PierError } from "../index.ts";
import { sessionId } from "./ids.ts";
import { serverIsLocal } from "./locate.ts";
import { ProgressBar, warn } from "./terminal.ts";

export interface ImportOptions {
  cwd?: string | undefined;
  repair?: boolean | undefined;
}

export interface ExportOptions {
  html?: boolean | undefined;
}

/** Errors that concern only one file, so the import goes on with the next file. */
const FAULTS_OF_A_FILE = ["bad_file", "too_large", "busy", "internal"];

const RETRIES = 2;
const RETRY_MS = 500;

/** Prints each session's id. If a file is refused, the other files are still imported. */
export async function importFiles(pier: Pier, paths: string[], options: ImportOptions): Promise<void> {
  const files = paths.length > 0 ? await findFiles(paths) : await sessionsOfPi();
  const cwd = options.cwd !== undefined && serverIsLocal() ? resolve(options.cwd) : options.cwd;
  const bar = new ProgressBar(files.length);
  let refused = 0;

  for (const [done, file] of files.entries()) {
    try {
      const { session, warnings } = await bar.during(done, async () => {
        const blob = await readBlob(file);
        return persist(pier, () => pier.import(blob, { cwd, repair: options.repair }));
      });
      for (const warning of warnings) warn(`${file}: ${warning}`);
      process.stdout.write(`${session}\n`);
    } catch (error) {
      if (error instanceof PierError && !FAULTS_OF_A_FILE.includes(error.code)) throw error;
      warn(`${file}: ${messageOf(error)}`);
      refused++;
    }
  }
  if (refused > 0) process.exitCode = 1;
  if (files.length > 1) warn(`imported ${files.length - refused} of ${files.length} files`);
}

export async function exportFile(pier: Pier, id: string, { html }: ExportOptions): Promise<void> {
  const session = await sessionId(pier, id);
  const { body } = await persist(pier, () => pier.export(session, { format: html ? "html" : "jsonl" }));
  if (body) await pipeline(body, process.stdout, { end: false });
}

/**
 * Retries while the server restarts. That is safe, because importing a file twice adds nothing. The retries do not go
 * on for ever, because `withServer` ends the command after a long outage.
 */
async function persist<Value>(pier: Pier, attempt: () => Promise<Value>): Promise<Value> {
  for (let failures = 0; ; ) {
    try {
      return await attempt();
    } catch (error) {
      const away = error instanceof PierError && ["unreachable", "shutting_down"].includes(error.code);
      // If the socket is live, the server is up and only this request is failing, so limit the retries.
      if (away && error.code === "unreachable" && pier.status === "live") failures++;
      if (!away || pier.status === "closed" || failures > RETRIES) throw error;
      await delay(RETRY_MS);
    }
  }
}

async function sessionsOfPi(): Promise<string[]> {
  const { directory, files } = await findPiFiles();
  const sessions: string[] = [];
  for (const file of files) if (await readPiHeader(file)) sessions.push(file);
  if (sessions.length > 0) return sessions;

  const lack = existsSync(directory) ? `pi lists no sessions in ${directory}` : `There is no ${directory}`;
  throw new Error(`${lack}. Name pi's session files, or a directory of them.`);
}

async function findFiles(paths: string[]): Promise<string[]> {
  const missing = paths.find((path) => !existsSync(path));
  if (missing !== undefined)
    throw new Error(`There is no ${missing}. Name pi's session files, or a directory of them.`);

  const found = await Promise.all(paths.map((path) => (statSync(path).isDirectory() ? sessionFilesIn(path) : [path])));
  const files = found.flat();
  if (files.length === 0) throw new Error(`There are no .jsonl files in ${paths.join(" or ")}.`);
  return files;
}

/** Reads the whole file at once, because a running pi may append to it, and because the path may be a pipe. */
async function readBlob(file: string): Promise<Blob> {
  if (statSync(file).size > LIMITS.importBytes) throw fileTooLarge();
  return new Blob([await readFile(file)]);
}
