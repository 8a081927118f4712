/** The server's side of one worker process: its ports, its health, and its end. */

import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import type { Duplex } from "node:stream";
import { messageOf } from "../../protocol/errors.ts";
import { type Cancel, type Clock, settlesWithin } from "../common/clock.ts";
import { killGroup } from "../common/kill.ts";
import type { Log } from "../common/log.ts";
import { AgentFailure, type Port, type PortListener, type Purpose } from "../common/port/port.ts";
import type { Project } from "../common/port/project.ts";
import { checked } from "../common/validate.ts";
import { Channel } from "./channel.ts";
import { CHANNEL_FD, WATCHDOG_FD } from "./descriptors.ts";
import { describeExit, type Exit } from "./failure.ts";
import { type Assignment, FromWorker, type Needs, type ToWorker, type WorkerSettings } from "./messages.ts";
import { PortActivity } from "./port-activity.ts";
import { WORKER_TIMING } from "./timing.ts";

const KEPT_STDERR_LENGTH = 8192;
/** How long a dead worker's last output is waited for. */
const LAST_WORDS_MS = 500;
/** How long a stuck worker's stack is waited for. The debugger first reads every script, which is slow under load. */
const STACK_MS = 10_000;

export interface WorkerEvents {
  /** Called after each ping, and when a port has closed. */
  checked(worker: WorkerProcess): void;
  extensionsLoaded(worker: WorkerProcess, affectModels: boolean): void;
  /** Called before its ports are told. `failure` is undefined if the server had asked it to end. */
  exited(worker: WorkerProcess, failure: string | undefined): void;
}

export interface OpenPort {
  purpose: Purpose;
  listener: PortListener;
  activity: PortActivity;
  /** When the server closed the port, counted in the worker's `age`. The worker has not confirmed it yet. */
  closedAt?: number;
}

export class WorkerProcess {
  /** Resolves when the worker has loaded pi, or has failed to. */
  readonly ready = Promise.withResolvers<void>();
  readonly exited = Promise.withResolvers<void>();
  readonly ports = new Map<number, OpenPort>();
  role: Assignment["role"] | "spare" = "spare";
  /** What it was started for. */
  needs: Needs | undefined;
  isReady = false;
  ending = false;
  /** Its milliseconds of life. They are counted in pings, so that the server's own sleep is not held against it. */
  age = 0;
  /** How long it has not answered, counted in the same way. */
  silentMs = 0;
  load = 0;
  stuckIo = false;
  private readonly channel: Channel<ToWorker>;
  private readonly inspections = new Map<number, (needs: Needs | null) => void>();
  private readonly exit: Exit = { code: null, signal: null, cause: undefined, stderr: "", stack: "" };
  private groups: number[] = [];
  private firstPort: OpenPort | undefined;
  private lastId = 0;
  private gone = false;
  private cancelPing: Cancel;

  constructor(
    private readonly child: ChildProcess,
    private readonly clock: Clock,
    private readonly log: Log,
    private readonly events: WorkerEvents,
  ) {
    const receive = (message: unknown): void => this.receive(checked(FromWorker, message, "message"));
    const broken = (error: unknown): void => this.kill(`sent a message that Pier cannot use (${messageOf(error)})`);
    this.channel = new Channel(child.stdio[CHANNEL_FD] as Duplex, receive, broken);
    this.followOutput();
    child.once("exit", (code, signal) => {
      Object.assign(this.exit, { code, signal });
      void this.finish();
    });
    this.cancelPing = clock.after(WORKER_TIMING.pingMs, () => this.ping());
  }

  /** False once it has missed a ping. It is then best not given more work. */
  get responsive(): boolean {
    return !this.gone && this.silentMs <= 2 * WORKER_TIMING.pingMs;
  }

  /** The first port is the one that the worker was started for. */
  get firstPortClosed(): boolean {
    return this.firstPort === undefined || this.firstPort.closedAt !== undefined;
  }

  assign(assignment: Assignment, options: WorkerSettings, needs?: Needs): void {
    this.role = assignment.role;
    this.needs = needs;
    this.channel.send({ type: "assign", assignment, options, environment: { ...process.env } });
  }

  /** Resolves with null if the worker could not tell, or has gone. */
  inspect(project: Project | undefined): Promise<Needs | null> {
    const id = ++this.lastId;
    this.channel.send({ type: "inspect", id, project });
    return new Promise((resolve) => (this.gone ? resolve(null) : this.inspections.set(id, resolve)));
  }

  connect(purpose: Purpose, listener: PortListener): Port {
    const port = ++this.lastId;
    const open: OpenPort = { purpose, listener, activity: new PortActivity() };
    this.ports.set(port, open);
    this.firstPort ??= open;
    return {
      send: (message) => {
        if (open.closedAt !== undefined) return;
        open.activity.sent(message);
        this.channel.send({ type: "port", port, message });
      },
      close: () => {
        if (open.closedAt !== undefined) return;
        open.closedAt = this.age;
        this.channel.send({ type: "closePort", port });
        this.events.checked(this);
      },
    };
  }

  /** Asks the worker to end, and kills it if it does not. */
  end(): Promise<void> {
    if (!this.ending && !this.gone) {
      this.ending = true;
      if (!this.isReady || this.role === "spare") this.kill(undefined);
      this.channel.send({ type: "end" });
      const cancel = this.clock.after(WORKER_TIMING.endMs, () => this.kill(undefined));
      void this.exited.promise.then(cancel);
    }
    return this.exited.promise;
  }

  private receive(message: FromWorker): void {
    switch (message.type) {
      case "port": {
        const open = this.ports.get(message.port);
        if (!open || open.closedAt !== undefined) break;
        open.activity.received(message.message);
        open.listener.receive(message.message);
        break;
      }
      case "portClosed":
        if (this.ports.get(message.port)?.closedAt !== undefined) this.ports.delete(message.port);
        break;
      case "ready":
        this.isReady = true;
        this.silentMs = 0;
        this.ready.resolve();
        break;
      case "pong":
        Object.assign(this, { silentMs: 0, load: message.load, stuckIo: message.stuckIo });
        break;
      case "inspected":
        this.inspections.get(message.id)?.(message.needs);
        this.inspections.delete(message.id);
        break;
      case "extensionsLoaded":
        this.events.extensionsLoaded(this, message.affectModels);
        break;
      case "groups":
        this.groups = message.groups;
        break;
      case "log":
        this.log[message.level]({ ...message.fields, worker: this.child.pid }, message.message);
        break;
    }
  }

  private ping(): void {
    const { pingMs, blockedMs, endBlockedMs } = WORKER_TIMING;
    if (this.isReady && this.silentMs === 0) this.channel.send({ type: "ping" });
    this.age += pingMs;
    this.silentMs += pingMs;
    if (this.ending && this.silentMs > endBlockedMs + pingMs) this.kill(undefined);
    else if (this.silentMs > blockedMs) void this.killStuck();
    else {
      this.cancelPing = this.clock.after(pingMs, () => this.ping());
      this.events.checked(this);
    }
  }

  private async killStuck(): Promise<void> {
    const watchdog = this.child.stdio[WATCHDOG_FD] as Duplex;
    watchdog.write("?");
    await settlesWithin(this.clock, STACK_MS, Promise.race([once(watchdog, "data"), this.exited.promise]));
    this.kill(`was stuck for ${WORKER_TIMING.blockedMs / 1000} seconds, and Pier ended it`);
  }

  private kill(cause: string | undefined): void {
    this.exit.cause ??= cause;
    if (!this.gone && this.child.pid) killGroup(this.child.pid);
  }

  /** What extensions print goes to the server's log. */
  private followOutput(): void {
    const { stdout, stderr, stdio, pid: worker } = this.child;
    for (const stream of [stdout, stderr]) {
      stream?.setEncoding("utf8").on("data", (output: string) => {
        if (stream === stderr) this.exit.stderr = (this.exit.stderr + output).slice(-KEPT_STDERR_LENGTH);
        this.log.warn({ worker, output }, "a worker printed this");
      });
    }
    const watchdog = stdio[WATCHDOG_FD] as Duplex;
    watchdog.on("error", () => {});
    watchdog.setEncoding("utf8").on("data", (stack: string) => {
      this.exit.stack = stack;
    });
  }

  private async finish(): Promise<void> {
    if (this.gone) return;
    const { child } = this;
    this.gone = true;
    this.cancelPing();
    const endChildren = (): void => [...this.groups, ...(child.pid ? [child.pid] : [])].forEach(killGroup);
    endChildren();
    // Its last messages may still be in the pipes. A child that it left in the background can keep them open for good.
    await settlesWithin(this.clock, LAST_WORDS_MS, once(child, "close"));
    endChildren();
    for (const stream of child.stdio) stream?.destroy();

    const failure = this.ending ? undefined : describeExit(this.exit, this.needs?.extensions ?? []);
    this.events.exited(this, failure);
    this.ready.resolve();
    for (const answer of this.inspections.values()) answer(null);
    const reason = new AgentFailure(failure ?? "The agent's process was ended.", { bystander: this.role === "shared" });
    for (const { listener, closedAt } of this.ports.values()) if (closedAt === undefined) listener.lost(reason);
    this.exited.resolve();
  }
}
