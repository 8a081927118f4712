/**
 * A thread that goes on working when the worker's main thread is stuck in a loop.
 *
 * It ends the worker and its running tools when the server has gone. Asked by the server, it also reports which files
 * the main thread is running, so that the extension at fault can be named.
 */

import { Session } from "node:inspector";
import { Socket } from "node:net";
import { parentPort } from "node:worker_threads";
import { killGroup } from "../../common/kill.ts";
import { WATCHDOG_FD } from "../descriptors.ts";
import { WORKER_TIMING } from "../timing.ts";

let groups: number[] = [];
parentPort?.on("message", (latest: number[]) => {
  groups = latest;
});

const server = new Socket({ fd: WATCHDOG_FD });
server.on("data", reportStack);
server.on("error", () => {});
server.on("close", () => {
  groups.forEach(killGroup);
  // Meanwhile a main thread that is well saves any token that it is refreshing, and then ends the worker itself.
  setTimeout(() => [...groups, process.pid].forEach(killGroup), WORKER_TIMING.orphanMs);
});

/** A main thread that is stuck outside JavaScript cannot be paused, and then nothing is reported. */
function reportStack(): void {
  const inspector = new Session();
  const files = new Map<string, string>();
  inspector.connectToMainThread();
  inspector.on("Debugger.scriptParsed", ({ params }) => files.set(params.scriptId, params.url));
  inspector.on("Debugger.paused", ({ params }) => {
    server.write(`${params.callFrames.map(({ location }) => files.get(location.scriptId)).join("\n")}\n`);
  });
  inspector.post("Debugger.enable", () => inspector.post("Debugger.pause"));
}
