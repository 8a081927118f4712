/** `pier pi`: runs pi's own terminal, with the extension that connects it to the server. */

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { accessSync, constants, statSync } from "node:fs";
import { constants as system } from "node:os";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { inPackage } from "../../../local/package.ts";
import { connect, PierError } from "../../index.ts";
import { sessionId } from "../ids.ts";
import { dataDirOf, locate, type ServerLocation, withServer } from "../locate.ts";
import { pickSession, takeSession } from "./taking.ts";

const EXTENSION = inPackage("dist/client/extension/index.js");

/** In this order, since pi would take a prompt that came right after `--pier` for the value of that flag. */
const CONNECTED = ["--pier", "--extension", EXTENSION];

/** pi knows these only as its first argument, and they open no session. */
const SUBCOMMANDS = ["install", "remove", "uninstall", "update", "list", "config", "auth", "mcp"];

const GIVE_BACK_MS = 1000;

/** Resolves with pi's exit status. */
export async function runPi(where: ServerLocation, args: string[]): Promise<number> {
  if (SUBCOMMANDS.includes(args[0] ?? "")) return launch(where, args);
  const { wanted, rest } = sessionIn(args);
  if (wanted === undefined) return launch(where, [...CONNECTED, ...args]);

  const holder = randomUUID();
  const taken = await withServer(where, async (pier) => {
    const id = wanted === "" ? await pickSession(pier) : await sessionId(pier, wanted);
    return takeSession(pier, id, holder);
  }).catch((error: unknown) => {
    if (!(error instanceof PierError) || error.code !== "not_found") throw error;
  });
  // The id may be that of a session which only pi has.
  if (!taken) return launch(where, [...CONNECTED, ...args]);

  const { session, file, cwd, approvals } = taken;
  const flags = [...CONNECTED, "--pier-holder", holder, "--pier-approvals", approvals, "--session", file];
  return launch(where, [...flags, ...rest], cwd).finally(() => giveBack(where, session, holder));
}

/** For a pi that has not done so itself: one that failed, was killed, or had no screen. Otherwise it has no effect. */
async function giveBack(where: ServerLocation, session: string, holder: string): Promise<void> {
  try {
    const pier = await connect({ ...locate(where), connectTimeoutMs: GIVE_BACK_MS });
    const timer = setTimeout(() => pier.close(), GIVE_BACK_MS);
    await pier.sendAsHolder("release", { session, holder }).finally(() => {
      clearTimeout(timer);
      pier.close();
    });
  } catch {
    // The server is away. The owner can take the session over when it is back.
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
  const all = [...first, ...args];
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
