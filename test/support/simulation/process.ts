/** One life of a simulated server: the real sessions and connections, on a store that outlives it. */

import { Pass } from "../../../server/access/pass.ts";
import { Connection } from "../../../server/gateway/connection.ts";
import { Sessions } from "../../../server/session/sessions.ts";
import { scriptedAgents } from "./agent.ts";

const NEVER = new Promise(() => {});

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
    this.sessions = new Sessions({
      clock,
      store: slowed(store, () => new Promise((resolve) => clock.after(world.random.below(8), resolve)), this),
      agents: scriptedAgents(world, clock),
      approvals: "off",
      meter: { count() {}, wrote() {} },
      directories: { resolve: async () => "/" },
      log: { warn() {}, error: (fields) => world.errors.push(fields.err) },
    });
  }

  accept(socket) {
    return new Connection({ sessions: this.sessions }, new Pass(), socket);
  }

  /** Nothing of it runs again. A write that is under way may or may not have landed. */
  kill() {
    this.alive = false;
  }
}

function slowed(store, delay, process) {
  const call = async (method, args) => {
    await delay();
    const result = process.alive ? await store[method](...args) : await NEVER;
    await delay();
    return result;
  };
  return new Proxy(store, {
    get: (_, method) => (method === "entries" ? store.entries.bind(store) : (...args) => call(method, args)),
  });
}
