/** The two things that are compared: the real pi, and Pier with its agents in workers. Both are driven by pi's RPC. */

import { join } from "node:path";
import { PI } from "../support/command.ts";
import { launchRpc, openRpc } from "../support/dialects.ts";
import { put, temporaryDirectory } from "../support/files.ts";
import { startServer } from "../support/pier.ts";

/** Each side has a home of its own, so that neither reads what the other has written. */
export function makeHome() {
  const home = temporaryDirectory();
  const [agentDir, cwd] = [join(home, "agent"), join(home, "project")];
  put(cwd, "notes.txt", "Some notes\n");
  return { home, agentDir, cwd, env: { HOME: home, PI_CODING_AGENT_DIR: agentDir } };
}

/** @param model A pattern, as `--model` takes it. */
export function startPi({ cwd, env }, model = undefined) {
  const rpc = launchRpc(PI, model ? ["--model", model] : [], { cwd, env });
  return { rpc, stop: rpc.end };
}

/** Workers take the environment of this process, so start pi first. */
export async function startPier({ home, cwd, env }, model = undefined) {
  Object.assign(process.env, env);
  const host = await startServer({ workers: true, workspaces: [cwd], dataDir: join(home, "data") });
  const rpc = await openRpc(host, model ? `?${new URLSearchParams({ model })}` : "");
  return { rpc, stop: host.stop };
}

const UUID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;

/** Without what must differ between the sides: the home, ports, ids and times. */
export function comparable(value, { home }) {
  const json = JSON.stringify(value ?? null)
    .replaceAll(home, "~")
    .replace(/(127\.0\.0\.1|localhost):\d+/g, "$1:PORT")
    .replace(UUID, "UUID")
    .replace(/"call_\d+"/g, '"CALL"')
    .replace(/Wall time:? [\d.]+/g, "Wall time");
  return JSON.parse(json);
}

/** A request as a loopback model has recorded it, without the header that only measures the body. */
export function comparableRequest({ url, headers, body }, home) {
  return comparable({ url, headers: { ...headers, "content-length": undefined }, body }, home);
}
