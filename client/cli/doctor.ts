/** `pier doctor`: checks each link in the chain from this machine to a model, and names the one that is broken. */

import { once } from "node:events";
import { accessSync, constants, existsSync, statfsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { FILES } from "../../local/paths.ts";
import { messageOf } from "../../protocol/errors.ts";
import { splitAddress } from "../address.ts";
import { connect, type Diagnosis, type Pier, PierError } from "../index.ts";
import { dataDirOf, locate, type ServerLocation } from "./locate.ts";
import { localTime, oneLine } from "./terminal.ts";

const TIMEOUT_MS = 5000;
const LOW_SPACE_BYTES = 100 * 2 ** 20;
const BLOCKED = "not checked until the failure above is mended";
const OF_THE_AGENTS = ["Workers", "Extensions", "Sandbox"];

/** What a check found, if it did not throw. */
type Finding = string | { warning: string };

export async function doctor(where: ServerLocation, given = process.env.PIER_URL?.trim()): Promise<void> {
  await check("Node", () => `${process.version}, at ${process.execPath}`);
  await check("Data directory", () => checkDataDir(dataDirOf(where)));

  const base = (): string => (given ? splitAddress(given).base : locate(where).base);
  const token = (): string => locate(where, given).token;
  const chain: [string, () => Promise<Finding>][] = [
    ["Server", () => checkServer(base())],
    ["Token", () => checkToken(base(), token())],
    ["WebSocket", () => checkUpgrade(base(), token())],
  ];
  let sound = true;
  for (const [name, step] of chain) {
    if (sound) sound = await check(name, step);
    else report("skip", name, BLOCKED);
  }
  if (!sound) {
    report("skip", "Models", BLOCKED);
    for (const name of OF_THE_AGENTS) report("skip", name, "not checked, since that needs a running server");
    return;
  }
  await check("Models", () => withClient(base(), token(), checkModels));
  await withClient(base(), token(), checkAgents).catch((error: unknown) => fail("Workers", messageOf(error)));
}

async function check(name: string, step: () => Finding | Promise<Finding>): Promise<boolean> {
  try {
    const finding = await step();
    if (typeof finding === "string") report("ok", name, finding);
    else report("warn", name, finding.warning);
    return true;
  } catch (error) {
    fail(name, messageOf(error));
    return false;
  }
}

function fail(name: string, text: string): void {
  report("FAIL", name, text);
  process.exitCode = 1;
}

function report(verdict: string, name: string, text: string): void {
  process.stdout.write(`${verdict.padEnd(5)} ${name.padEnd(15)} ${oneLine(text)}\n`);
}

function checkDataDir(path: string): Finding {
  let nearest = path;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  if (!statSync(nearest).isDirectory()) throw new Error(`${nearest} is not a directory. Choose another --data-dir.`);
  try {
    accessSync(nearest, constants.R_OK | constants.W_OK | constants.X_OK);
  } catch {
    throw new Error(`This user cannot write to ${nearest}. Mend its permissions, or choose another --data-dir.`);
  }
  if (nearest !== path) return `${path} will be made when a server first starts`;

  const { bavail, bsize } = statfsSync(path);
  if (bavail * bsize < LOW_SPACE_BYTES) return { warning: `The disk of ${path} has less than 100 MiB free.` };
  const secrets = [FILES.token, FILES.database].map((name) => join(path, name)).filter(existsSync);
  const open = secrets.find((file) => statSync(file).mode & 0o077);
  return open ? { warning: `Other users can read ${open}. Give it mode 600.` } : path;
}

async function checkServer(base: string): Promise<Finding> {
  const { status, ok, error } = await get(`${base}/readyz`, {});
  if (error) throw new Error(error.message);
  if (ok) return `${base} is ready`;
  const advice = "Check the proxy, and that the server's --public-url has the same path.";
  throw new Error(`${base}/readyz answered with status ${status}, and not as Pier does. ${advice}`);
}

/** Sends the Origin header that a browser at this address would send. */
async function checkToken(base: string, token: string): Promise<Finding> {
  const { status, error } = await get(`${base}/ws`, { authorization: `Bearer ${token}`, origin: new URL(base).origin });
  if (error?.code === "upgrade_required") return "accepted";
  throw new Error(error?.message ?? `${base}/ws answered with status ${status}. Does the proxy pass that path on?`);
}

async function checkUpgrade(base: string, token: string): Promise<Finding> {
  // Unlike the standard WebSocket, the `ws` package says why an upgrade failed.
  const { WebSocket } = await import("ws");
  const headers = { authorization: `Bearer ${token}`, origin: new URL(base).origin };
  const socket = new WebSocket(`${base}/ws`, { headers, handshakeTimeout: TIMEOUT_MS });
  try {
    await once(socket, "open");
    socket.terminate();
    return "the upgrade works";
  } catch (error) {
    const advice = 'A proxy must use HTTP/1.1 and pass the "Upgrade" and "Connection" headers on.';
    throw new Error(`HTTP gets through, but the upgrade does not (${messageOf(error)}). ${advice}`);
  }
}

async function withClient<Value>(base: string, token: string, use: (pier: Pier) => Promise<Value>): Promise<Value> {
  const pier = await connect({ url: `${base}/`, token, connectTimeoutMs: TIMEOUT_MS });
  try {
    return await use(pier);
  } finally {
    pier.close();
  }
}

async function checkModels(pier: Pier): Promise<Finding> {
  if (pier.access.role !== "owner") return { warning: `The token is a ${pier.access.role}'s, who cannot list them.` };
  const models = await pier.models();
  const providers = [...new Set(models.map(({ provider }) => provider))].join(", ");
  if (providers !== "demo") return `${models.length} with credentials, from ${providers}`;
  return {
    warning: "There is only the scripted demo. Set up a model in the browser app, or sign in with pi's /login.",
  };
}

/** Reports the checks of workers, extensions and the sandbox, which one answer of the server covers. */
async function checkAgents(pier: Pier): Promise<void> {
  if (pier.access.role !== "owner" || pier.access.user?.admin === false) {
    for (const name of OF_THE_AGENTS)
      report("skip", name, "not checked, since that needs the owner's token, or an admin's");
    return;
  }
  const diagnosis = await pier.diagnose().catch((error: unknown) => {
    // An older server does not have the command.
    if (error instanceof PierError && error.code === "unknown_command") return undefined;
    throw error;
  });
  if (!diagnosis) return;

  const { workers, extensionErrors, sandbox } = diagnosis;
  await check("Workers", () => checkWorkers(workers));
  for (const { path, error } of extensionErrors) fail("Extensions", `${path}: ${error}`);
  if (extensionErrors.length === 0) report("ok", "Extensions", "none failed to load");
  if (sandbox) reportSandbox(sandbox);
}

/** Somebody who uses no sandbox needs nothing installed, so a problem is a failure only where sandboxes are the rule. */
function reportSandbox({ required, problem }: NonNullable<Diagnosis["sandbox"]>): void {
  if (problem === null) report("ok", "Sandbox", `starts, and is ${required ? "required" : "optional"}`);
  else if (required) fail("Sandbox", problem);
  else report("skip", "Sandbox", `optional, and not available. ${problem}`);
}

function checkWorkers(workers: Diagnosis["workers"]): Finding {
  if (!workers) return "none, since the agents run in the server's own process";
  const { running, limit, waiting, lastFailure } = workers;
  const counts = `${running} running, with a limit of ${limit}; ${waiting} ${waiting === 1 ? "session" : "sessions"} waiting`;
  const warnings: string[] = [];
  if (waiting > 0) warnings.push("To run more at once, raise --max-workers.");
  if (lastFailure) warnings.push(`The last failure was at ${localTime(lastFailure.time)}: ${lastFailure.message}`);
  return warnings.length === 0 ? counts : { warning: `${counts}. ${warnings.join(" ")}` };
}

interface Reply {
  status: number;
  ok?: boolean;
  error?: { code: string; message: string };
}

async function get(url: string, headers: Record<string, string>): Promise<Reply> {
  const response = await fetch(url, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) }).catch((error: Error) => {
    throw new Error(`Could not reach ${url}: ${messageOf(error.cause ?? error)}.`);
  });
  const body = (await response.json().catch(() => ({}))) as Omit<Reply, "status">;
  // Drop Pier's `not_found` error, so that the caller gives its more useful advice about the path.
  const error = body?.error?.code === "not_found" ? undefined : body?.error;
  return { status: response.status, ok: body?.ok, error };
}
