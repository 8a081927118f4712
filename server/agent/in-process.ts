/** Runs agents and jobs in the server's own process. A message is then a plain call. */

import type { Agents } from "../common/port/port.ts";
import { keepingDispatcher } from "./patches/host-dispatcher.ts";
import type { AgentOptions } from "./setup/options.ts";

/** pi takes a second to load, so it is loaded only here. */
export async function inProcess(options: AgentOptions): Promise<Agents> {
  const [{ AgentFactory }, { AgentPort }] = await keepingDispatcher(() =>
    Promise.all([import("./factory.ts"), import("./agent-port.ts")]),
  );
  const factory = new AgentFactory(options);
  return {
    connect: (_purpose, listener) => new AgentPort(factory, listener.receive.bind(listener)),
    close: () => factory.close(),
  };
}
