/** The agent's end of one port. It passes the server's messages to the port's agent, or runs them as a job. */

import { messageOf } from "../../protocol/errors.ts";
import type { Handlers } from "../common/port/endpoint.ts";
import type { FromAgent } from "../common/port/from-agent.ts";
import type { Port } from "../common/port/port.ts";
import type { Opening, SessionRequests, ToAgent } from "../common/port/to-agent.ts";
import type { AgentFactory } from "./factory.ts";
import { jobHandlers } from "./jobs.ts";
import { Host } from "./port/host.ts";
import type { PiAgent } from "./run/pi-agent.ts";

export class AgentPort implements Port {
  private readonly host: Host;
  private readonly closed = Promise.withResolvers<void>();
  private agent: Promise<PiAgent> | undefined;

  constructor(
    private readonly factory: AgentFactory,
    send: (message: FromAgent) => void,
  ) {
    this.host = new Host(send, {
      ...this.agentHandlers(),
      ...jobHandlers(factory, () => this.host, this.closed.promise),
    });
  }

  /** Takes a message from the server. */
  send(message: ToAgent): void {
    try {
      this.handle(message);
    } catch (error) {
      this.host.send({ type: "failed", reason: messageOf(error) });
    }
  }

  async close(): Promise<void> {
    this.host.endpoint.close(new Error("The server has closed the port."));
    this.closed.resolve();
    await this.withAgent((agent) => agent.close()).catch(() => {});
  }

  private handle(message: ToAgent): void {
    switch (message.type) {
      case "policy":
        this.host.policy = message.policy;
        break;
      case "tune":
        this.tell((agent) => agent.tune(message.tuning));
        break;
      case "startShell":
        this.tell((agent) => agent.shell.start(message.id, message.shell));
        break;
      case "abortRetry":
        this.tell((agent) => agent.abortRetry());
        break;
      case "modelEvent":
        this.host.relay.receive(message);
        break;
      default:
        this.host.endpoint.receive(message);
    }
  }

  private agentHandlers(): Handlers<SessionRequests> {
    return {
      open: (opening) => this.open(opening),
      run: ({ work }, stop) => this.withAgent((agent) => agent.run(work, stop)),
      append: ({ entries, tag }) => this.withAgent((agent) => agent.append(entries, tag)),
      setModel: ({ name, tag }) => this.withAgent((agent) => agent.setModel(name, tag)),
      setThinkingLevel: ({ level, tag }) => this.withAgent((agent) => agent.setThinkingLevel(level, tag)),
      adjust: ({ adjustment }) => this.withAgent((agent) => agent.adjust(adjustment)),
      abortShell: () => this.withAgent((agent) => agent.shell.abort()),
      slashCommands: () => this.withAgent((agent) => agent.slashCommands()),
      permits: ({ departure }) => this.withAgent((agent) => agent.permits(departure)),
      status: () => this.withAgent((agent) => agent.status),
      close: () => this.withAgent((agent) => agent.close()),
      inquire: async ({ inquiry, answer }) => {
        await this.host.writeText(answer, await this.withAgent((agent) => agent.inquire(inquiry)));
      },
    };
  }

  private async open(opening: Opening): Promise<void> {
    this.host.policy = opening.policy;
    this.agent = this.factory.open(opening, this.host);
    await this.withAgent((agent) => agent.start());
  }

  /** Messages that arrive while the agent is being built wait until it is ready, and keep their order. */
  private async withAgent<Value>(action: (agent: PiAgent) => Value | Promise<Value>): Promise<Value> {
    if (!this.agent) throw new Error("No agent has been opened on this port.");
    return action(await this.agent);
  }

  /** Handles a message that has no answer, and ignores errors. If the agent could not be built, `open` reports why. */
  private tell(action: (agent: PiAgent) => unknown): void {
    this.withAgent(action).catch(() => {});
  }
}
