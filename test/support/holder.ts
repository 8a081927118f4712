/** A terminal that holds a session, played by the test over the protocol. */

import { randomUUID } from "node:crypto";
import { entry } from "./session-files.ts";

export const IDLE = {
  ...{ run: null, compacting: false, dialogs: [], customScreen: false },
  ...{ model: null, thinkingLevel: "off", drivers: [] },
};

export const marker = (id, parentId, prompt, by) =>
  entry("custom", id, parentId, { customType: "pier.prompt", data: { id: prompt, by } });

export async function holdSession(client, session = randomUUID(), cwd = "/on/the/laptop") {
  const target = { session, holder: randomUUID() };
  const send = (command, params) => client.sendAsHolder(command, { ...target, ...params });
  let number = 0;
  const terminal = {
    session,
    send,
    hold: () => send("hold", { machine: "laptop", header: { version: 3, timestamp: new Date().toISOString(), cwd } }),
    report: (entries, rest) =>
      send("report", { number: ++number, entries: entries.map((one) => ({ json: JSON.stringify(one) })), ...rest }),
    show: (status, live = []) => terminal.report([], { whole: true, status: { ...IDLE, ...status }, live }),
    async nextRequest() {
      while (true) {
        const [request] = (await send("pollHold")).requests;
        if (request) return request;
      }
    },
  };
  terminal.waitsFor = (await terminal.hold()).waitsFor;
  if (!terminal.waitsFor) await terminal.show({});
  return terminal;
}
