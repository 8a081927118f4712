/** `pier doctor`: checks each link in the chain from this machine to a model, and names the one that is broken. */

import { once } from "node:events";
import { accessSync, constants, existsSync, statfsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { FILES } from "../../local/paths.ts";
import { messageOf } from "../../protocol/errors.ts";
import { splitAddress } from "../address.ts";
import { connect } from "../index.ts";
import { dataDirOf, locate, type ServerLocation } from "./locate.ts";
import { oneLine } from "./terminal.ts";

const TIMEOUT_MS = 5000;
const LOW_SPACE_BYTES = 100 * 2 ** 20;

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
    ["Models", () => checkModels(base(), token())],
  ];
  let sound = true;
  for (const [name, step] of chain) {
    if (sound) sound = await check(name, step);
    else report("skip", name, "not checked until the failure above is mended");
  }
}

async function check(name: string, step: () => Finding | Promise<Finding>): Promise<boolean> {
  try {
    const finding = await step();
    if (typeof finding === "string") report("ok", name, finding);
    else report("warn", name, finding.warning);
    return true;
  } catch (error) {
    report("FAIL", name, messageOf(error));
    process.exitCode = 1;
    return false;
  }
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

/** Asks as a browser on that address would, with its Origin. */
async function checkToken(base: string, token: string): Promise<Finding> {
  const { status, error } = await get(`${base}/ws`, { authorization: `Bearer ${token}`, origin: new URL(base).origin });
  if (error?.code === "upgrade_required") return "accepted";
  throw new Error(error?.message ?? `${base}/ws answered with status ${status}. Does the proxy pass that path on?`);
}

async function checkUpgrade(base: string, token: string): Promise<Finding> {
  // Unlike the standard WebSocket, this one says why an upgrade failed.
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

async function checkModels(base: string, token: string): Promise<Finding> {
  const pier = await connect({ url: `${base}/`, token, connectTimeoutMs: TIMEOUT_MS });
  try {
    if (pier.access.role !== "owner") return { warning: `The token is a ${pier.access.role}'s, who cannot list them.` };
    const models = await pier.models();
    const providers = [...new Set(models.map(({ provider }) => provider))].join(", ");
    if (providers !== "demo") return `${models.length} with credentials, from ${providers}`;
    return { warning: "There is only the scripted demo. Sign in with pi's /login, or set OPENAI_COMPATIBLE_BASE_URL." };
  } finally {
    pier.close();
  }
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
  // Pier's own word for a path that it does not have says less than the advice about the path does.
  const error = body?.error?.code === "not_found" ? undefined : body?.error;
  return { status: response.status, ok: body?.ok, error };
}
