/**
 * The script that starts one sandbox, and stays outside as its proxy.
 *
 * The library keeps one policy for its whole process, and installs handlers for signals. So each sandbox has a launcher
 * of its own, which also keeps the sandbox's traffic off the server's thread.
 */

import { spawn } from "node:child_process";
import { SandboxManager, type SandboxRuntimeConfig } from "@anthropic-ai/sandbox-runtime";
import { singleQuoted } from "../../../local/quote.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { CHANNEL_FD } from "../../workers/descriptors.ts";
import type { FromLauncher, Policy, ToLauncher } from "./messages.ts";

/** The library lets every sandbox write here, if it exists, which would join them to each other. */
const SHARED_FOLDERS = ["/tmp/claude", "/private/tmp/claude"];

/** Each report is a write to the database, and a sandbox can ask for any number of hosts. */
const MOST_REPORTS = 200;

const REFUSAL = "This sandbox may not reach that host. An admin can allow it in Pier.";

interface Destination {
  host: string;
  port: number | undefined;
}

const reported = new Set<string>();
let started: Promise<SandboxRuntimeConfig> | undefined;

process.on("disconnect", () => void end(0));
process.on("message", (message: ToLauncher) => {
  if (message.type === "start") started = start(message.policy).catch(fail);
  else void started?.then((config) => allow(config, message.domains));
});

async function start(policy: Policy): Promise<SandboxRuntimeConfig> {
  const { command, environment, readable, hidden, writable, temporaryFolder, domains } = policy;
  const config: SandboxRuntimeConfig = {
    network: { allowedDomains: domains, deniedDomains: [] },
    filesystem: {
      denyRead: ["/", ...SHARED_FOLDERS, ...hidden.map(literal)],
      allowWrite: writable.map(literal),
      denyWrite: SHARED_FOLDERS,
    },
  };
  // A warning means that some protection would be missing, such as the one against Unix sockets.
  const { errors, warnings } = SandboxManager.checkDependencies();
  if (errors.length + warnings.length > 0) throw new Error([...errors, ...warnings].join("; "));

  process.env.CLAUDE_CODE_TMPDIR = temporaryFolder;
  await SandboxManager.initialize(config, refuse);
  // The proxy's sockets are in the host's temporary folder, which is hidden like all else.
  const sockets = [SandboxManager.getLinuxHttpSocketPath(), SandboxManager.getLinuxSocksSocketPath()];
  config.filesystem.allowRead = [...readable, ...sockets.filter((path) => path !== undefined)].map(literal);
  SandboxManager.updateConfig(config);
  // A signal to every process of a service must not cut a sandbox's network before the server has drained it.
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.removeAllListeners(signal).on(signal, () => {});

  const line = command.map(singleQuoted).join(" ");
  const {
    argv: [program = "", ...args],
  } = await SandboxManager.wrapWithSandboxArgv(`exec ${line}`, "bash");
  // bubblewrap ends everything inside when this process ends.
  const child = spawn(program, args, { env: environment, stdio: ["ignore", "ignore", "inherit", CHANNEL_FD] });
  child.on("error", fail).on("exit", (code) => void end(code ?? 1));
  return config;
}

function allow(config: SandboxRuntimeConfig, domains: string[]): void {
  reported.clear();
  SandboxManager.updateConfig({ ...config, network: { ...config.network, allowedDomains: domains } });
  process.send?.({ type: "allowed" } satisfies FromLauncher);
}

async function refuse({ host, port }: Destination): Promise<{ allow: false; reason: string }> {
  const name = port === undefined || port === 80 || port === 443 ? host : `${host}:${port}`;
  if (!reported.has(name) && reported.size < MOST_REPORTS && process.connected) {
    reported.add(name);
    process.send?.({ type: "refused", host: name } satisfies FromLauncher);
  }
  return { allow: false, reason: REFUSAL };
}

/** A path such as `app/[id]` is no pattern. */
function literal(path: string): { path: string; literal: true } {
  return { path, literal: true };
}

function fail(error: unknown): Promise<never> {
  process.stderr.write(`${messageOf(error)}\n`);
  return end(1);
}

async function end(code: number): Promise<never> {
  await SandboxManager.reset().catch(() => {});
  process.exit(code);
}
