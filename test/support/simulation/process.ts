/** One life of a simulated server: the real sessions and connections, on a store that outlives it. */

import { PierError } from "../../../protocol/index.ts";
import { Principal } from "../../../server/access/principal.ts";
import { appendEntries } from "../../../server/agent/transcript/entries.ts";
import { localRouting } from "../../../server/commands/caller.ts";
import { Connection } from "../../../server/gateway/socket/connection.ts";
import { NO_DIRECTORY_HOOKS, NO_HOOKS, Sessions } from "../../../server/session/index.ts";
import { atADistance } from "../port.ts";
import { scriptedAgents } from "./agent.ts";

const NEVER = new Promise(() => {});

export const AGENT_DIED = new PierError("internal", "The agent died.");

export class ServerProcess {
  alive = true;

  constructor(world, store) {
    const clock = {
      now: () => Date.now(),
      after: (ms, action) => {
        const timer = setTimeout(() => this.alive && action(), ms);
        return () => clearTimeout(timer);
      },
    };
    const deps = {
      clock,
      store: slowed(store, () => new Promise((resolve) => clock.after(world.random.below(8), resolve)), this),
      connect: mortal(
        this,
        atADistance(scriptedAgents(world, clock), (action) => clock.after(world.random.below(5), action)),
      ),
      transcripts: { appendEntries },
      approvals: "off",
      hooks: NO_HOOKS,
      directoryHooks: NO_DIRECTORY_HOOKS,
      meter: { count() {}, wrote() {} },
      directories: { resolve: async () => "/", identify: async () => "", worktreeOf: () => undefined },
      log: { warn() {}, error: (fields) => fields.err === AGENT_DIED || world.errors.push(fields.err) },
    };
    this.sessions = new Sessions(deps);
    this.services = { ...deps, sessions: this.sessions, routing: localRouting(this.sessions), sandboxRules: {} };
  }

  accept(socket) {
    return new Connection(this.services, new Principal(), socket);
  }

  /** Nothing of it runs again. A write that is under way may or may not have landed. */
  kill() {
    this.alive = false;
  }
}

/** Lets the simulation kill the agent that was opened last. */
function mortal(process, connect) {
  return (purpose, listener) => {
    const port = connect(purpose, listener);
    if (purpose.type === "agent") {
      process.killAgent = () => {
        port.close();
        listener.lost(AGENT_DIED);
      };
    }
    return port;
  };
}

function slowed(store, delay, process) {
  const call = async (method, args) => {
    await delay();
    const result = process.alive ? await store[method](...args) : await NEVER;
    await delay();
    return result;
  };
  return new Proxy(store, {
    get: (_, method) =>
      ["packs", "entries"].includes(method) ? store[method].bind(store) : (...args) => call(method, args),
  });
}
