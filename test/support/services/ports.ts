/**
 * Ports for programs that cannot pick their own, or that stop and must start again at the same address.
 *
 * A port that the system picks is free only until it picks that one for another process. So these come from below
 * the system's range, which starts at 32768 on Linux and higher elsewhere.
 */

import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";

const FIRST_PORT = 20_000;
const LAST_PORT = 32_767;

/** No other test process is given the same port for as long as this process lives. */
export async function reservePort() {
  while (true) {
    const port = randomInt(FIRST_PORT, LAST_PORT + 1);
    // The UDP port of the same number serves as a lock, and leaves the TCP port free.
    const lock = createSocket("udp4").unref();
    try {
      await once(lock.bind(port, "127.0.0.1"), "listening");
      const probe = createServer();
      await once(probe.listen(port, "127.0.0.1"), "listening");
      await once(probe.close(), "close");
      return port;
    } catch (error) {
      lock.close();
      if (error.code !== "EADDRINUSE") throw error;
    }
  }
}
