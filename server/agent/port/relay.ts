/** Reaches models through the agent's own port. */

import type { Endpoint } from "../../common/port/endpoint.ts";
import type { ServerRequests } from "../../common/port/from-agent.ts";
import type { ModelRelay } from "../../common/port/model-relay.ts";
import type { AgentRequests } from "../../common/port/to-agent.ts";

export class PortRelay implements ModelRelay {
  private lastNumber = 0;
  private readonly listeners = new Map<number, (json: string) => void>();

  constructor(private readonly endpoint: Endpoint<ServerRequests, AgentRequests>) {}

  readonly models: ModelRelay["models"] = () => this.endpoint.request("relayModels", {});

  readonly call: ModelRelay["call"] = (call, { signal, onEvent }) => {
    const number = ++this.lastNumber;
    this.listeners.set(number, onEvent);
    return this.endpoint.request("relayCall", { number, call }, signal).finally(() => this.listeners.delete(number));
  };

  receive({ number, json }: { number: number; json: string }): void {
    this.listeners.get(number)?.(json);
  }
}
