/** The main thread of a worker: serves the ports that the server opens on it. */

import { writeSync } from "node:fs";
import { flushCompileCache } from "node:module";
import { Socket } from "node:net";
import { inspect } from "node:util";
import type { Worker } from "node:worker_threads";
import { AgentPort } from "../../agent/agent-port.ts";
import { AgentFactory } from "../../agent/factory.ts";
import { scaleCodemodeLimit } from "../../agent/patches/codemode-limit.ts";
import type { OwnWorker } from "../../agent/setup/options.ts";
import { ProcessSetUp } from "../../agent/setup/process.ts";
import { killGroup } from "../../common/kill.ts";
import type { Log } from "../../common/log.ts";
import type { Project } from "../../common/port/project.ts";
import type { ToAgent } from "../../common/port/to-agent.ts";
import { SessionFolders } from "../../common/session-folders.ts";
import { Channel } from "../channel.ts";
import { CHANNEL_FD } from "../descriptors.ts";
import type { Assignment, FromWorker, ToWorker } from "../messages.ts";
import { Children } from "./children.ts";
import { fileWorkDone, Health } from "./health.ts";

/** What an assignment sets up. */
interface Assigned {
  role: Assignment["role"];
  factory: AgentFactory;
  setUp: ProcessSetUp;
}

export function serve(watchdog: Worker): void {
  const pipe = new Socket({ fd: CHANNEL_FD });
  const channel = new Channel<FromWorker>(pipe, (message) => receive(message as ToWorker), crash);
  const log = logTo(channel);
  const children = new Children(reportGroups);
  const health = new Health();
  const ports = new Map<number, AgentPort>();
  let assigned: Assigned | undefined;

  pipe.on("close", () => void end());
  // What an extension throws from a timer must not end its session.
  process.on("uncaughtException", (err, origin) => log.error({ err, origin }, "an error was not handled"));
  process.on("exit", reportExit);
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
  channel.send({ type: "ready" });

  function receive(message: ToWorker): void {
    switch (message.type) {
      case "port":
        deliver(message.port, message.message);
        break;
      case "closePort":
        void closePort(message.port);
        break;
      case "assign":
        assigned = assign(message);
        break;
      case "inspect":
        void answerInspection(message.id, message.project);
        break;
      case "ping":
        void health.measure().then((measures) => channel.send({ type: "pong", ...measures }));
        break;
      case "end":
        void end();
        break;
    }
  }

  function assign({ assignment, options, environment }: Extract<ToWorker, { type: "assign" }>): Assigned {
    for (const name of Object.keys(process.env)) delete process.env[name];
    Object.assign(process.env, environment);

    const { role } = assignment;
    if (role === "shared") scaleCodemodeLimit(() => ports.size);
    const copies = new SessionFolders(options.workingCopies);
    const ownWorker: OwnWorker = {
      workingCopyOf: (session) => copies.fileOf(session),
      hasWork: () => children.hasWork(),
      watchEnding: () => children.watchEnding(),
    };
    const factory = new AgentFactory({
      ...options,
      log,
      withoutUserExtensions: role === "shared",
      ownWorker: role === "own" ? ownWorker : undefined,
      onExtensionsLoaded: (affectModels) => channel.send({ type: "extensionsLoaded", affectModels }),
    });
    const setUp = new ProcessSetUp(factory.loader, options.pi, role === "shared" ? undefined : assignment.project);
    return { role, factory, setUp };
  }

  function deliver(id: number, message: ToAgent): void {
    if (message.type === "request") assigned?.setUp.followDirectory();
    const port = ports.get(id);
    if (port) port.send(message);
    else if (assigned?.role === "own") children.duringStartUp(() => open(id, message));
    else open(id, message);
  }

  function open(id: number, first: ToAgent): void {
    if (!assigned) throw new Error("A port was opened before the worker had a role.");
    try {
      assigned.setUp.configureHttp();
    } catch (err) {
      log.warn({ err }, "could not apply pi's settings for HTTP");
    }
    const port = new AgentPort(assigned.factory, (message) => channel.send({ type: "port", port: id, message }));
    ports.set(id, port);
    port.send(first);
  }

  async function closePort(id: number): Promise<void> {
    const port = ports.get(id);
    ports.delete(id);
    await port?.close();
    channel.send({ type: "portClosed", port: id });
  }

  async function answerInspection(id: number, project: Project | undefined): Promise<void> {
    // Loading the agent reports whatever is wrong with the set-up.
    const needs = await assigned?.setUp.inspect(project).catch(() => null);
    channel.send({ type: "inspected", id, needs: needs ?? null });
  }

  /** The stack shows which extension called `process.exit`. */
  function reportExit(code: number): void {
    writeSync(2, `\n${new Error(`process.exit(${code}) was called`).stack}\n`);
    channel.flush();
  }

  /** A job leaves nothing behind, since nobody would ever end it. */
  function groups(): number[] {
    return children.groups(assigned?.role === "job");
  }

  /** At once, since this thread may be about to block for good. */
  function reportGroups(): void {
    watchdog.postMessage(groups());
    channel.send({ type: "groups", groups: groups() });
    channel.flush();
  }

  /** It kills itself, since `process.exit` would wait for any file work that is stuck. */
  async function end(): Promise<void> {
    groups().forEach(killGroup);
    await assigned?.factory.close();
    // pi locks its files even to read them, and a lock that is left behind holds up every pi for 30 seconds. The
    // listeners of "exit" remove the locks that are held, but do not know of one that is just being taken.
    await fileWorkDone();
    // For what was loaded on demand, such as a provider's SDK.
    flushCompileCache();
    process.off("exit", reportExit);
    try {
      process.emit("exit", 0);
    } catch {
      // An extension's listener must not keep the worker alive.
    }
    [...groups(), process.pid].forEach(killGroup);
  }
}

function crash(error: unknown): void {
  writeSync(2, `${inspect(error)}\n`);
  process.exit(1);
}

/** An error is sent as its stack, since it may hold things that cannot be copied to another process. */
function logTo(channel: Channel<FromWorker>): Log {
  const at = (level: "warn" | "error"): Log["warn"] => {
    return (given, message) => {
      const fields = Object.entries(given).map(([name, value]) => [
        name,
        typeof value === "string" ? value : inspect(value),
      ]);
      channel.send({ type: "log", level, fields: Object.fromEntries(fields), message });
    };
  };
  return { warn: at("warn"), error: at("error") };
}
