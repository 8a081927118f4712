/** `pier pi`: runs pi's own terminal, with the extension that connects it to the server. */

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { accessSync, constants, statSync } from "node:fs";
import { constants as system } from "node:os";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { PierError } from "../../index.ts";
import { sessionId } from "../ids.ts";
import { dataDirOf, type ServerLocation, withServer } from "../locate.ts";
import { pickSession, takeSession } from "./taking.ts";

const EXTENSION = fileURLToPath(new URL("../../extension/index.js", import.meta.url));

/** Resolves with pi's exit status. */
export async function runPi(where: ServerLocation, args: string[]): Promise<number> {
  const { wanted, rest } = sessionIn(args);
  if (wanted === undefined) return launch(where, args);

  const holder = randomUUID();
  const taken = await withServer(where, async (pier) => {
    const id = wanted === "" ? await pickSession(pier) : await sessionId(pier, wanted);
    return takeSession(pier, id, holder);
  }).catch((error: unknown) => {
    if (!(error instanceof PierError) || error.code !== "not_found") throw error;
  });
  // The id may be that of a session which only pi has.
  if (!taken) return launch(where, args);

  const { session, file, cwd } = taken;
  let status = 1;
  try {
    status = await launch(where, ["--pier-holder", holder, "--session", file, ...rest], cwd);
    return status;
  } finally {
    // A pi that could not start, or was killed, has not given the session back. If this fails too, the owner takes over.
    if (status !== 0)
      await withServer(where, (pier) => pier.sendAsHolder("release", { session, holder })).catch(() => {});
  }
}

/** `wanted` is "" if `--session` has no value, and undefined if it is absent or names a file, which is pi's own business. */
function sessionIn(args: string[]): { wanted: string | undefined; rest: string[] } {
  const end = args.includes("--") ? args.indexOf("--") : args.length;
  const at = args.slice(0, end).findIndex((arg) => /^--session($|=)/.test(arg));
  if (at === -1) return { wanted: undefined, rest: args };

  const joined = args[at]?.slice("--session=".length) ?? "";
  const next = args[at + 1];
  const takesNext = joined === "" && next !== undefined && !next.startsWith("-");
  const wanted = (takesNext ? next : joined).trim();
  return { wanted: /[/\\]|\.jsonl$/i.test(wanted) ? undefined : wanted, rest: args.toSpliced(at, takesNext ? 2 : 1) };
}

async function launch(where: ServerLocation, args: string[], cwd?: string): Promise<number> {
  const [program = "", ...first] = piCommand();
  // pi would take a prompt that came right after `--pier` for the value of that flag.
  const all = [...first, "--pier", "--extension", EXTENSION, ...args];
  const child = spawn(program, all, {
    cwd,
    stdio: "inherit",
    env: { ...process.env, PIER_DATA_DIR: dataDirOf(where) },
  });
  // The terminal sends SIGINT to pi by itself.
  process.on("SIGINT", () => {});
  for (const signal of ["SIGTERM", "SIGHUP"] as const) process.on(signal, () => child.kill(signal));
  const [code, signal] = (await once(child, "exit")) as [number | null, NodeJS.Signals];
  return code ?? 128 + system.signals[signal];
}

/** The user's own pi, or else the copy that Pier depends on. */
function piCommand(): string[] {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  const own = folders.map((folder) => join(folder, "pi")).find(isProgram);
  if (own && process.platform !== "win32") return [own];
  const library = import.meta.resolve("@earendil-works/pi-coding-agent");
  return [process.execPath, fileURLToPath(new URL("bundle/cli.js", library))];
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
