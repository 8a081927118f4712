/** Works out what one session's sandbox may read and write, and what its environment is. */

import { mkdir } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { inPackage } from "../../local/package.ts";
import { contains } from "../../local/paths.ts";
import { misconfigured } from "../common/errors.ts";
import type { Policy } from "./launcher/messages.ts";
import { agentDirectory } from "./pi-set-up.ts";
import { realPathOf, systemPaths } from "./readable.ts";

export const SUPERVISOR = [
  process.execPath,
  "--max-semi-space-size=2",
  inPackage("dist/server/sandbox/inside/main.js"),
];

/** The server's variables that a sandbox gets. */
const PASSED_ON = /^(LANG|LANGUAGE|LC_[A-Z]+|TZ|USER|LOGNAME|PATH|PI_OFFLINE)$/;

export interface Places {
  dataDir: string;
  /** The folder for the sandbox's home and temporary folder. The sandbox cannot write to the folder itself. */
  privateFolder: string;
  /** The session's clone. */
  writable: string[];
  /** Its attachments, and pi's set-up. */
  readable: string[];
  /** Files in those that may hold secrets. */
  hidden: string[];
}

export async function policyFor(command: string[], places: Places, domains: string[]): Promise<Policy> {
  // The sandbox mounts a /dev of its own last. It would cover the clone, and what the agent wrote would be lost.
  if (contains("/dev", realPathOf(places.dataDir))) {
    const cause = `it cannot see the data directory, ${places.dataDir}, which is under /dev`;
    throw misconfigured(`The sandbox could not start, since ${cause}. Use another --data-dir.`);
  }
  const [home, temporaryFolder] = [join(places.privateFolder, "home"), join(places.privateFolder, "tmp")];
  for (const folder of [home, temporaryFolder]) await mkdir(folder, { recursive: true, mode: 0o700 });

  const secrets = [places.dataDir, agentDirectory(), homedir()].map(realPathOf);
  const exposedBy = (path: string): string | undefined => secrets.find((secret) => contains(realPathOf(path), secret));
  const system = systemPaths();
  for (const path of system) {
    const exposed = exposedBy(path);
    if (!exposed) continue;
    const cause = `it reads ${path}, which holds ${exposed}`;
    throw misconfigured(`The sandbox could not start, since ${cause}. Move that elsewhere.`);
  }

  const inherited = Object.entries(process.env).filter(([name]) => PASSED_ON.test(name));
  const environment = {
    ...Object.fromEntries(inherited),
    PATH: `${dirname(process.execPath)}:${process.env.PATH}`,
    HOME: home,
    SHELL: "/bin/bash",
    PI_CODING_AGENT_DIR: agentDirectory(),
    // Node's `fetch` goes past the proxy, and so nowhere, unless it is told.
    NODE_USE_ENV_PROXY: "1",
  };
  return {
    command,
    environment,
    readable: [...system, ...places.readable.filter((path) => !exposedBy(path))],
    hidden: places.hidden,
    writable: [...places.writable, home, temporaryFolder],
    temporaryFolder,
    domains,
  };
}
