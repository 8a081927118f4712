/** A TCP proxy that stands for a bad network. */

import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

export async function startProxy(target) {
  const sockets = new Set();
  const pass = (chunk, forward) => forward(chunk);
  const proxy = {
    connections: 0,
    bytesDown: 0,
    refusing: false,
    /** Each is given a chunk and a function that sends bytes on. Replace one to lose, cut or delay them. */
    up: pass,
    down: pass,
    /** Ends every connection. */
    cut() {
      for (const socket of sockets) socket.destroy();
    },
    goOffline() {
      proxy.refusing = true;
      proxy.cut();
    },
    heal: () => Object.assign(proxy, { refusing: false, up: pass, down: pass }),
  };

  const server = createServer({ noDelay: true }, (client) => {
    if (proxy.refusing) return client.destroy();
    proxy.connections++;
    const upstream = connect({ port: Number(new URL(target.url).port), host: "127.0.0.1", noDelay: true });
    for (const [from, to, direction] of [
      [client, upstream, "up"],
      [upstream, client, "down"],
    ]) {
      sockets.add(from);
      from.on("data", (chunk) => {
        if (direction === "down") proxy.bytesDown += chunk.length;
        proxy[direction](chunk, (bytes) => to.write(bytes), from);
      });
      from.on("error", () => {});
      from.on("close", () => {
        sockets.delete(from);
        to.end();
      });
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    proxy.cut();
  });
  proxy.url = `http://127.0.0.1:${server.address().port}`;
  return proxy;
}
