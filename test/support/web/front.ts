/** A reverse proxy that serves Pier under base paths, and can fail, ask for a sign-in, or serve a later release. */

import { once } from "node:events";
import { existsSync, globSync, readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { connect } from "node:net";
import { basename, extname, join } from "node:path";
import { onTestFinished } from "vitest";
import { ROOT } from "../files.ts";

const WEB_APP = join(ROOT, "dist/web");

/** What the proxy can do in place of passing a request on. */
export const FAILURES = {
  "refuses connections": (incoming) => incoming.socket.destroy(),
  hangs: () => {},
  "answers 502": (_incoming, outgoing) => outgoing.writeHead(502).end("Bad gateway"),
};

/** @param servers Each server by its base path, which ends with a slash. */
export async function startFront(servers) {
  const sockets = new Set();
  const front = {
    /** The path of every request but the WebSockets'. */
    requests: [],
    /** Pages of other apps, by their paths. */
    pages: {},
    /** While this is set, it takes every request that is not for one of `pages`, and no WebSocket opens. */
    failure: undefined,
    /** While this is set, it sees each request first. It returns true if it has taken the request. */
    intercept: undefined,
    /** Release 0 is the build. In each later release every asset has another name, and the earlier names are gone. */
    release: 0,
    fail(failure = FAILURES["refuses connections"]) {
      front.failure = failure;
      cut();
    },
    heal() {
      front.failure = undefined;
      cut();
    },
    upgrade() {
      front.release++;
      cut();
    },
  };
  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  const locate = ({ url }) => {
    const base = Object.keys(servers).findLast((path) => url.startsWith(path));
    return base && { port: Number(new URL(servers[base].url).port), path: url.slice(base.length - 1) };
  };

  const server = createServer((incoming, outgoing) => {
    front.requests.push(incoming.url);
    const page = front.pages[incoming.url];
    const target = locate(incoming);
    if (page !== undefined) return outgoing.writeHead(200, { "content-type": "text/html" }).end(page);
    if (front.failure) return front.failure(incoming, outgoing);
    if (front.intercept?.(incoming, outgoing)) return;
    if (!target) return outgoing.writeHead(204).end();
    forward(incoming, outgoing, target, front.release);
  });
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.on("error", () => {});
    socket.on("close", () => sockets.delete(socket));
  });
  server.on("upgrade", (incoming, socket) => {
    if (!front.failure) tunnel(incoming, socket, locate(incoming));
    else if (front.failure !== FAILURES.hangs) socket.destroy();
  });

  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    cut();
  });
  front.url = `http://127.0.0.1:${server.address().port}`;
  return front;
}

function forward(incoming, outgoing, { port, path }, release) {
  const isAsset = path.startsWith("/assets/");
  const isRenamed = release > 0 && (isAsset || path === "/" || path === "/service-worker.js");
  const prefix = `r${release}-`;
  if (isRenamed && isAsset && !basename(path).startsWith(prefix)) return outgoing.writeHead(404).end();

  const headers = isRenamed ? { ...incoming.headers, "accept-encoding": "identity" } : incoming.headers;
  const options = { host: "127.0.0.1", port, path: path.replace(prefix, ""), method: incoming.method, headers };
  const upstream = request({ ...options, agent: false }, async (answer) => {
    const body = Buffer.concat(await answer.toArray().catch(() => []));
    const sent = isRenamed && extname(path) !== ".woff2" ? Buffer.from(renamed(body.toString(), prefix)) : body;
    const { "transfer-encoding": _, ...kept } = answer.headers;
    outgoing.writeHead(answer.statusCode, { ...kept, "content-length": sent.length }).end(sent);
  });
  upstream.on("error", () => outgoing.writeHead(502).end());
  incoming.pipe(upstream);
}

function renamed(text, prefix) {
  const withNewNames = text.replace(/(?<=[/"'`(])[\w.-]+\.(js|css|woff2)\b/g, (name) =>
    existsSync(join(WEB_APP, "assets", name)) ? prefix + name : name,
  );
  return withNewNames.replace(/\brelease-(?=[0-9a-f]{16})/, `release-${prefix}`);
}

function tunnel(incoming, socket, { port, path }) {
  const upstream = connect(port, "127.0.0.1");
  const headers = Object.entries(incoming.headers).map(([name, value]) => `${name}: ${value}\r\n`);
  upstream.write(`GET ${path} HTTP/1.1\r\n${headers.join("")}\r\n`);
  upstream.on("error", () => socket.destroy());
  socket.on("close", () => upstream.destroy());
  socket.pipe(upstream).pipe(socket);
}

/** How many files the service worker has once it has the whole app. */
export function countAppFiles() {
  const unhashed = ["index.html", "icon.svg", "icon-192.png", "manifest.webmanifest"];
  return globSync(["assets/*.{js,css,woff2}", ...unhashed], { cwd: WEB_APP }).length;
}

/** Whether the path is of an asset that the page loads only on demand, in any release. */
export function isLazyPart(path) {
  const name = /\/assets\/(?:r\d+-)?(.+)/.exec(path)?.[1];
  return name !== undefined && !readFileSync(join(WEB_APP, "index.html"), "utf8").includes(name);
}
