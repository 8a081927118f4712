/** An HTTP proxy that knows one made-up host. It never connects anywhere but to the loopback server that it was given. */

import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { onTestFinished } from "vitest";

/** No resolver knows this name, so a request for it arrives only by way of the proxy. */
export const PROXIED_HOST = "model.invalid";

export async function startHttpProxy(target) {
  const sockets = new Set();
  /** `asked` holds each `host:port` to which a tunnel was asked for. */
  const proxy = { asked: new Set() };

  const server = createServer((_, response) => response.writeHead(405).end());
  server.on("connect", ({ url }, client) => {
    proxy.asked.add(url);
    sockets.add(client.on("error", () => {}));
    if (url !== `${PROXIED_HOST}:80`) return client.end("HTTP/1.1 403 Forbidden\r\n\r\n");
    const upstream = connect(Number(new URL(target.url).port), "127.0.0.1");
    sockets.add(upstream.on("error", () => client.destroy()));
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    client.pipe(upstream).pipe(client);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  proxy.url = `http://127.0.0.1:${server.address().port}`;
  return proxy;
}
