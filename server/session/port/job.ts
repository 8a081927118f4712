/** A port to pi for work that needs no loaded agent. It lasts for one piece of work. */

import type { PierError } from "../../../protocol/errors.ts";
import { settlesWithin, untilAborted } from "../../common/clock.ts";
import { Endpoint, type Handlers } from "../../common/port/endpoint.ts";
import { isEnvelope, type ParamsOf, type ResultOf } from "../../common/port/envelopes.ts";
import { FromAgent, SERVER_REQUESTS, type ServerRequests } from "../../common/port/from-agent.ts";
import type { SignInRequests } from "../../common/port/model-setup.ts";
import { AgentFailure, type JobPurpose, type Port, type PortListener, type Purpose } from "../../common/port/port.ts";
import { AGENT_REQUESTS, type JobRequests, type ModelCall } from "../../common/port/to-agent.ts";
import { checked } from "../../common/validate.ts";
import type { Deps } from "../deps.ts";
import { Deadline } from "./deadline.ts";
import { badMessage, errorFromAgent } from "./failures.ts";
import { Streams } from "./streams.ts";

/** How long a sign-in that was told to stop may take to say whether it had saved the credential. */
const STOPPING_MS = 2000;

export class Job implements PortListener {
  readonly streams = new Streams();
  private readonly handlers: Partial<Handlers<ServerRequests>> = { ...this.streams.handlers };
  private readonly port: Port;
  private readonly endpoint: Endpoint<JobRequests, ServerRequests>;
  private deadline: Deadline | undefined;

  private constructor(
    private readonly deps: Deps,
    purpose: Purpose,
  ) {
    this.endpoint = new Endpoint<JobRequests, ServerRequests>({
      send: (message) => this.port.send(message),
      own: AGENT_REQUESTS,
      theirs: SERVER_REQUESTS,
      handlers: this.handlers,
      toError: errorFromAgent,
    });
    this.port = deps.connect(purpose, this);
  }

  /** @param extensions Says which of the user's extensions the job loads, if any. */
  static async run<Value>(
    deps: Deps,
    work: (job: Job) => Promise<Value>,
    extensions?: JobPurpose["extensions"],
  ): Promise<Value> {
    const job = new Job(deps, { type: "job", extensions });
    return work(job).finally(() => job.end(new Error("The job is over.")));
  }

  /** Ends the job at once if `signal` is aborted during `work`. */
  async endingOn<Value>(signal: AbortSignal | undefined, work: () => Promise<Value>): Promise<Value> {
    signal?.throwIfAborted();
    const abort = (): void => this.end(signal?.reason);
    signal?.addEventListener("abort", abort);
    return work().finally(() => signal?.removeEventListener("abort", abort));
  }

  async request<Name extends keyof JobRequests>(
    name: Name,
    params: ParamsOf<JobRequests, Name>,
  ): Promise<ResultOf<JobRequests, Name>> {
    const { streams } = this;
    const deadline = new Deadline(
      this.deps.clock,
      () => streams.reading,
      (reason) => this.end(reason),
    );
    this.deadline = deadline;
    try {
      return await this.endpoint.request(name, params);
    } catch (error) {
      throw this.streams.failure ?? error;
    } finally {
      deadline.cancel();
    }
  }

  /** Calls a model. This has no deadline, since a model may be silent for long. */
  async callModel(call: ModelCall, signal: AbortSignal | undefined, onEvent: (json: string) => void): Promise<void> {
    const calling = (events: number): Promise<void> => this.endpoint.request("callModel", { call, events });
    await this.endingOn(signal, () => this.streams.withText(calling, onEvent));
  }

  /** Signs in to a provider. This has no deadline, since it waits for a person. */
  async signIn(
    params: ParamsOf<JobRequests, "signIn">,
    handlers: Handlers<SignInRequests>,
    signal: AbortSignal,
  ): Promise<void> {
    Object.assign(this.handlers, handlers);
    const signingIn = this.endpoint.request("signIn", params, signal);
    await untilAborted(signingIn, signal);
    if (!(await settlesWithin(this.deps.clock, STOPPING_MS, signingIn))) this.end(signal.reason);
    await signingIn;
  }

  receive(unchecked: unknown): void {
    try {
      const message = checked(FromAgent, unchecked, "message");
      // Each message restarts the deadline, so a long import does not time out while it keeps reading or writing.
      this.deadline?.restart();
      if (isEnvelope(message)) this.endpoint.receive(message);
      else if (message.type === "failed") this.end(new AgentFailure(message.reason));
    } catch (error) {
      this.end(badMessage(error));
    }
  }

  lost(reason: PierError): void {
    this.end(reason);
  }

  private end(reason: unknown): void {
    this.endpoint.close(reason);
    this.streams.close();
    void this.port.close();
  }
}
