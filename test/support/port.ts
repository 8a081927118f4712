/** Makes an agent port behave as it does between two processes. */

import { Compile } from "typebox/compile";
import { ToAgent } from "../../server/common/port/to-agent.ts";

const toAgent = Compile(ToAgent);

/**
 * Every message is copied by `structuredClone`, and arrives later, in order.
 * @param later Calls its argument after a while.
 */
export function atADistance(connect, later = setImmediate) {
  return (purpose, listener) => {
    let open = true;
    const up = lane(later, (message) => open && listener.receive(message));
    const port = connect(purpose, { receive: up, lost: listener.lost });
    const down = lane(later, (message) => (message === "close" ? port.close() : port.send(message)));
    return {
      send(message) {
        if (!toAgent.Check(message)) throw new Error(`This does not fit ToAgent: ${JSON.stringify(message)}`);
        if (open) down(message);
      },
      close() {
        if (open) down("close");
        open = false;
      },
    };
  };
}

function lane(later, deliver) {
  const queue = [];
  return (message) => {
    if (queue.push(structuredClone(message)) > 1) return;
    later(() => {
      for (const next of queue.splice(0)) deliver(next);
    });
  };
}
