/** Uses a build of Pier, today's or a release's, only as an installed package can be used. */

import { createRequire } from "node:module";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { launch } from "../command.ts";
import { temporaryDirectory } from "../files.ts";
import { reservePort } from "../services/ports.ts";

export function manifestOf(build) {
  return load(build, "pi-pier/package.json");
}

/** An entry point, such as "pi-pier/client". Node itself resolves and loads it, through the package's `exports`. */
export function load({ root }, entry) {
  return createRequire(join(root, "package.json"))(entry);
}

export function launchCommand(build, args, options) {
  return launch(process.execPath, [join(build.root, manifestOf(build).bin.pier), ...args], options);
}

export function runCommand(build, args, options) {
  return launchCommand(build, args, options).ended;
}

/** Connects with the build's own client library. */
export async function connectWith(build, { url, token }, options = {}) {
  const client = await load(build, "pi-pier/client").connect({ url, token, ...options });
  onTestFinished(() => client.close());
  return client;
}

/** `pier serve`, in a process of its own. */
export async function serveWith(
  firstBuild,
  flags = [],
  { dataDir = temporaryDirectory(), workspace = temporaryDirectory() } = {},
) {
  const port = String(await reservePort());
  const host = {
    dataDir,
    workspace,
    /** Starts again on the same port and data. Given another build, that is an upgrade. */
    async start(build = firstBuild) {
      const args = ["serve", "--port", port, "--data-dir", dataDir, "--workspace", workspace, ...flags];
      host.process = launchCommand(build, args);
      const [, url, token] = await host.process.printed(/(http:\S+)\/#token=(\S+)(?=\n)/);
      Object.assign(host, { url, token: decodeURIComponent(token) });
    },
    stop(signal = "SIGTERM") {
      host.process.child.kill(signal);
      return host.process.ended;
    },
  };
  await host.start();
  return host;
}
