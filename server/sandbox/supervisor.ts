/**
 * The server's end of one running sandbox. Whatever runs inside can take the supervisor over, so every message is
 * checked, and one that breaks a rule ends the sandbox.
 */

import { type ErrorCode, messageOf, PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { type Cancel, settlesWithin } from "../common/clock.ts";
import { Endpoint } from "../common/port/endpoint.ts";
import { type Envelope, type Failure, isEnvelope, type ParamsOf, type ResultOf } from "../common/port/envelopes.ts";
import { AgentFailure, type Port, type PortListener } from "../common/port/port.ts";
import { checked } from "../common/validate.ts";
import type { Deps } from "../session/index.ts";
import { Channel } from "../workers/channel.ts";
import type { ProcessListener } from "../workspace/terminals/process.ts";
import { explainFailure, type Launch } from "./launch.ts";
import {
  CODEC,
  FromSupervisor,
  STORE_REQUESTS,
  type Start,
  type StoreRequests,
  SUPERVISOR_REQUESTS,
  type SupervisorRequests,
  type ToSupervisor,
} from "./messages.ts";

export const SANDBOX_TIMING = {
  pingMs: 5000,
  /** How long a supervisor may take to start, or to answer a ping. */
  silenceMs: 30_000,
  /** How long a worker may take to end, once its port is closed. */
  closeMs: 15_000,
  /** The longest request is a commit, whose hooks get ten minutes. */
  requestMs: 11 * 60_000,
  /** How long a sandbox that nothing uses stays, since a review sends one request after another. */
  lingerMs: 60_000,
};

/** More than this, sent to the sandbox and not read, would only fill the server's memory. */
const UNREAD_BYTES = 256 * 2 ** 20;
const MOST_LOG_LINES = 100;

/** The codes that a sandbox may pass on to a client. Others could make a client sign out or resend. */
const PASSED_ON: readonly ErrorCode[] = [
  ...(["invalid_request", "not_found", "forbidden", "too_large", "busy", "unsaved", "changed"] as const),
  ...(["git_refused", "bad_directory", "bad_file", "bad_configuration"] as const),
];

export class Supervisor {
  /** Who is told of the session's terminals. */
  terminals: ProcessListener | undefined;
  /** Why the sandbox has ended. */
  over: PierError | undefined;
  private readonly channel: Channel<ToSupervisor>;
  private readonly endpoint: Endpoint<SupervisorRequests, StoreRequests>;
  private readonly ports = new Map<number, PortListener>();
  /** The ports whose workers have yet to end. */
  private readonly closing = new Map<number, () => void>();
  private lastPort = 0;
  private logLines = 0;
  private hasAnswered = false;
  private cancelPing: Cancel | undefined;

  /** @param ended Called once, as soon as the sandbox can no longer be used. */
  constructor(
    private readonly deps: Pick<Deps, "store" | "clock" | "log">,
    readonly launch: Launch,
    private readonly start: Start,
    private readonly ended: () => void,
  ) {
    const { store } = deps;
    const { session } = start;
    const broken = (error: unknown): void => this.fail(`sent a message that Pier cannot use (${messageOf(error)})`);
    this.channel = new Channel(
      launch.pipe,
      (message) => this.receive(checked(FromSupervisor, message, "message")),
      broken,
      CODEC,
    );
    this.endpoint = new Endpoint<SupervisorRequests, StoreRequests>({
      send: (message) => this.send(message),
      own: SUPERVISOR_REQUESTS,
      theirs: STORE_REQUESTS,
      handlers: {
        read: () => store.read(session),
        item: ({ id }) => store.item(session, id),
        page: ({ from }) => store.page(session, from),
        tree: ({ after }) => store.tree(session, after),
      },
      mostUnderWay: LIMITS.sandboxRequests,
      toError,
    });
    void launch.ended.then(({ stderr }) => {
      if (this.hasAnswered) this.fail(`has ended. ${stderr}`.trim());
      else this.end(new PierError("bad_configuration", explainFailure(stderr)));
    });
    this.send({ type: "start", ...start });
    void this.ping();
  }

  async request<Name extends keyof SupervisorRequests>(
    name: Name,
    params: ParamsOf<SupervisorRequests, Name>,
    limitMs = SANDBOX_TIMING.requestMs,
  ): Promise<ResultOf<SupervisorRequests, Name>> {
    const cancel = this.deps.clock.after(limitMs, () => this.fail("stopped answering"));
    return this.endpoint.request(name, params).finally(cancel);
  }

  /** A worker that outlasts its closed port ends the whole sandbox. */
  connect(listener: PortListener): Port {
    if (this.over) throw this.over;
    const port = ++this.lastPort;
    this.ports.set(port, listener);
    return {
      send: (message) => this.send({ type: "port", port, message }),
      close: async () => {
        if (!this.ports.delete(port) || this.over) return;
        const closed = new Promise<void>((resolve) => this.closing.set(port, resolve));
        this.send({ type: "closePort", port });
        if (!(await settlesWithin(this.deps.clock, SANDBOX_TIMING.closeMs, closed))) this.fail("did not end its agent");
      },
    };
  }

  send(message: ToSupervisor): void {
    if (this.launch.pipe.writableLength > UNREAD_BYTES) this.fail("stopped reading");
    if (!this.over) this.channel.send(message);
  }

  /** Resolves when every process of the sandbox has been ended. */
  stop(): Promise<void> {
    this.end(new PierError("busy", "The sandbox was stopped meanwhile. Try again."));
    return this.launch.stop();
  }

  private receive(message: FromSupervisor): void {
    if (this.over) return;
    this.hasAnswered = true;
    if (isEnvelope(message)) this.endpoint.receive(message);
    else this.act(message);
  }

  private act(message: Exclude<FromSupervisor, Envelope>): void {
    switch (message.type) {
      case "port":
        this.ports.get(message.port)?.receive(message.message);
        break;
      case "portLost":
        this.ports.get(message.port)?.lost(new AgentFailure(message.reason));
        break;
      case "portClosed":
        this.closing.get(message.port)?.();
        this.closing.delete(message.port);
        break;
      case "terminalEnded":
        this.terminals?.ended(message.terminal);
        break;
      case "terminalsLost":
        this.terminals?.lost(message.stderr);
        break;
      case "log":
        if (++this.logLines > MOST_LOG_LINES) break;
        this.deps.log.warn({ session: this.start.session, text: message.text }, "a sandbox logged this");
    }
  }

  private async ping(): Promise<void> {
    await this.request("ping", {}, SANDBOX_TIMING.silenceMs).catch(() => {});
    if (!this.over) this.cancelPing = this.deps.clock.after(SANDBOX_TIMING.pingMs, () => void this.ping());
  }

  private fail(what: string): void {
    if (this.over) return;
    this.deps.log.error({ session: this.start.session, what }, "a sandbox has failed");
    this.end(new AgentFailure(`The session's sandbox ${what.replace(/\.$/, "")}. The next command starts it again.`));
  }

  private end(reason: PierError): void {
    if (this.over) return;
    this.over = reason;
    this.cancelPing?.();
    this.ended();
    this.endpoint.close(reason);
    for (const listener of this.ports.values()) listener.lost(reason);
    for (const closed of this.closing.values()) closed();
    this.terminals?.lost(reason.message);
    void this.launch.stop();
  }
}

function toError({ code, message }: Failure): Error {
  return new PierError(PASSED_ON.find((allowed) => allowed === code) ?? "internal", message);
}
