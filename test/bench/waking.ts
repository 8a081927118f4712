/** A tab that wakes on a socket that has died without a word. */

import { setTimeout as delay } from "node:timers/promises";
import WebSocket from "ws";
import { connect } from "../../dist/client/index.js";
import { until } from "../support/views.ts";
import { percentile, timed } from "./measuring.ts";
import { afterRun } from "./processes.ts";

const WAKES = 11;
/** So that each wake finds a connection that has settled. */
const APART_MS = 1500;

export const waking = (model, start) => timeToWake(model, start, 1);
export const wakingTenfold = (model, start) => timeToWake(model, start, 10);

/** The tab watches so many sessions, and each of them changes while its socket is dead. */
async function timeToWake(model, start, sessions) {
  const server = await start(model);
  const client = await server.connect();
  const changing = await Promise.all(Array.from({ length: sessions }, () => client.create()));

  const window = new EventTarget();
  for (const name of ["addEventListener", "removeEventListener"]) globalThis[name] = window[name].bind(window);
  afterRun(() => {
    globalThis.addEventListener = undefined;
  });
  let newest = null;
  class Socket extends WebSocket {
    constructor(...given) {
      super(...given);
      newest = this;
    }
  }
  const tab = await connect({ url: server.url, token: server.token, WebSocket: Socket });
  afterRun(() => tab.close());
  const watched = await Promise.all(changing.map(({ id }) => tab.attach(id)));

  const times = [];
  for (let count = 0; count < WAKES; count++) {
    await delay(APART_MS);
    newest.pause();
    for (const session of changing) await session.rename(`Name ${count}`);
    const wake = () => {
      window.dispatchEvent(new Event("online"));
      return Promise.all(watched.map((session) => until(session, ({ name }) => name === `Name ${count}`)));
    };
    times.push(await timed(wake));
  }
  const watching = sessions === 1 ? "its session" : `its ${sessions} sessions`;
  return { [`A tab that wakes on a dead socket has ${watching} current after, ms`]: percentile(times, 0.5) };
}
