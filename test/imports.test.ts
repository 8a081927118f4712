import { globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "./support/files.ts";

const BASE = ["protocol/", "local/", "server/common/", "node:"];
const SESSION = "server/session/index.ts";
const STORE = ["server/store/store.ts", "server/store/receipts.ts"];
const PI_FOR_CHAT = ["server/agent/setup/options.ts", "server/agent/transcript/images.ts"];

const WEB_PACKAGES = [
  ...["react", "@tanstack/", "lucide-react", "idb-keyval", "uqr", "anser", "diff", "shiki", "katex"],
  ...["mdast", "micromark", "remark-", "unified", "content-disposition"],
];
const web = (...folders) => ["client/index.ts", ...WEB_PACKAGES, ...folders.map((name) => `client/web/${name}/`)];

/** What each folder may import besides itself, as prefixes of paths and packages. The first folder that matches decides. */
const ALLOWED = {
  "protocol/": ["typebox", "cbor-x"],
  "local/": ["protocol/", "node:", "ms"],

  "server/common/": ["protocol/", "local/", "node:", "typebox"],
  "server/store/": [...BASE, "kysely", "pg", "p-limit", "typebox"],
  "server/session/": ["protocol/", "local/", "server/common/", ...STORE, "p-limit"],
  "server/workspace/": [...BASE, ...STORE, "typebox", "@xterm/", "@lydell/node-pty"],
  "server/workflow/": [...BASE, ...STORE, SESSION, "server/workspace/", "typebox"],
  "server/model-setup/": [...BASE, SESSION, "p-limit"],
  "server/following/": [...BASE, SESSION, "p-limit"],
  "server/access/": [...BASE, ...STORE, "server/store/devices.ts", "fastify"],
  "server/accounts/": [
    ...BASE,
    SESSION,
    "server/store/",
    "server/access/",
    "server/workflow/",
    "openid-client",
    "p-limit",
  ],
  "server/agent/": [
    ...[...BASE, "server/workspace/confine.ts"],
    ...["@earendil-works/", "diff", "file-type", "p-limit", "safe-stable-stringify", "typebox"],
    ...["jsonc-parser", "proper-lockfile", "write-file-atomic"],
  ],
  "server/workers/process/": [...BASE, "server/workers/", "server/agent/"],
  "server/workers/": [...BASE, "server/agent/setup/options.ts", "p-limit", "typebox"],
  "server/commands/": [
    ...BASE,
    ...STORE,
    SESSION,
    "server/access/",
    "server/workspace/",
    "server/workflow/",
    "server/model-setup/index.ts",
    "server/accounts/index.ts",
    "typebox",
  ],
  "server/gateway/": [
    ...[...BASE, SESSION, "server/access/", "server/commands/"],
    ...["server/options.ts", "server/metrics.ts", "server/log-stream.ts"],
    ...["fastify", "@fastify/", "ws", "content-disposition", "csv-stringify", "p-limit", "typebox"],
  ],
  "server/sandbox/launcher/": [
    "protocol/",
    "local/quote.ts",
    "node:",
    "server/workers/descriptors.ts",
    "@anthropic-ai/sandbox-runtime",
  ],
  "server/sandbox/": [
    ...BASE,
    ...STORE,
    SESSION,
    "server/workers/",
    "server/workflow/",
    "server/workspace/",
    "typebox",
  ],
  "server/outbox/": [...BASE, SESSION],
  "server/notify/": [
    ...BASE,
    SESSION,
    "server/store/",
    "server/access/",
    "server/commands/",
    "server/outbox/",
    "ipaddr.js",
    "web-push",
  ],
  "server/channels/": [
    ...BASE,
    SESSION,
    "server/outbox/",
    "server/store/",
    "server/access/",
    "server/commands/",
    ...PI_FOR_CHAT,
    "typebox",
  ],
  "server/cluster/": [
    ...[...BASE, SESSION, "server/store/", "server/access/", "server/commands/"],
    ...["server/agent/transcript/items.ts", "server/data-dir.ts", "server/options.ts", "@nats-io/", "kysely"],
  ],
  "server/": [...BASE, "fastify", "prom-client"],

  "client/web/util/": [...web(), "local/coalescer.ts"],
  "client/web/state/": [...web("util"), "client/react/index.ts", "client/requests.ts"],
  "client/web/service-worker/": ["workbox-", "protocol/notify.ts"],
  "client/web/offline/": [...web("util", "state"), "client/web/service-worker/messages.ts", "local/coalescer.ts"],
  "client/web/ui/": web("util", "state"),
  "client/web/text/": web("util", "ui"),
  "client/web/composer/": web("util", "state", "ui"),
  "client/web/files/": web("util", "state", "ui", "text"),
  "client/web/devices/": [...web("util", "state", "ui"), "protocol/reach.ts", "client/http.ts", "client/requests.ts"],
  "client/web/team/": [...web("util", "state", "ui", "devices"), "protocol/reach.ts", "protocol/team.ts"],
  "client/web/shell/": web("util", "state", "ui", "text", "devices", "team"),
  "client/web/models/": web("util", "state", "ui"),
  "client/web/terminal/": [...web("util", "state", "ui"), "@xterm/"],
  "client/web/sandbox/": web("util", "state", "ui"),
  "client/web/undo/": web("util", "state", "ui", "composer"),
  "client/web/review/": web("util", "state", "ui", "text", "composer", "undo"),
  "client/web/transcript/": web("util", "state", "ui", "text", "composer", "undo"),
  "client/web/worktree/": web("util", "state", "ui", "shell", "transcript"),
  "client/web/session/": [
    ...web("util", "state", "ui", "composer", "files", "shell", "transcript"),
    ...web("offline", "review", "sandbox", "team", "terminal", "undo", "worktree"),
    "client/react/index.ts",
    "protocol/reach.ts",
  ],
  "client/web/": web(),
  "client/react/": ["client/index.ts", "local/coalescer.ts", "react"],
  "client/cli/acp/": [
    "client/index.ts",
    "client/cli/",
    "protocol/",
    "local/",
    "node:",
    "@agentclientprotocol/",
    "diff",
  ],
  "client/cli/": ["client/index.ts", "client/address.ts", "protocol/", "local/", "node:", "uqr", "ws", "wrap-ansi"],
  "client/extension/": [
    ...["client/index.ts", "client/requests.ts", "client/cli/", "protocol/", "local/", "node:"],
    ...["@earendil-works/pi-coding-agent", "uqr", "wrap-ansi"],
  ],
  "client/": ["protocol/"],

  "bin/": ["protocol/", "local/", "client/cli/", "server/", "node:", "commander"],
};

/** Nothing outside these may import them, whatever the list above says. */
const PRIVATE = [
  { folder: "server/session/", but: SESSION },
  { folder: "client/web/" },
  { folder: "client/cli/", to: ["bin/", "client/extension/"] },
];

const IMPORTS = globSync("{protocol,local,client,server,bin}/**/*.{ts,tsx}", { cwd: ROOT }).flatMap((file) => {
  const matches = readFileSync(join(ROOT, file), "utf8").matchAll(/(?:\bfrom |\bimport\(|^import )"([^" ]+)"/gm);
  return [...matches].map(([, name]) => {
    const own = name.startsWith(".");
    return { file, own, target: own ? join(dirname(file), name) : name };
  });
});

const described = ({ file, target }) => `${file} imports ${target}`;

test("each folder imports only what its list allows", () => {
  const strays = IMPORTS.filter(({ file, target }) => {
    const [folder, allowed] = Object.entries(ALLOWED).find(([prefix]) => file.startsWith(prefix));
    return ![folder, ...allowed].some((prefix) => target.startsWith(prefix));
  });
  expect(IMPORTS.map(described)).toContain("server/index.ts imports server/server.ts");
  expect(strays.map(described)).toEqual([]);
});

test("a private folder is reached only through its entry point", () => {
  const strays = PRIVATE.flatMap(({ folder, but, to = [] }) =>
    IMPORTS.filter(
      ({ file, target }) =>
        target.startsWith(folder) && target !== but && ![folder, ...to].some((user) => file.startsWith(user)),
    ),
  );
  expect(strays.map(described)).toEqual([]);
});

test("no files or folders import each other, at any level, types included", () => {
  // An import joins the two siblings, files or folders, at which its paths part.
  const uses = new Map();
  for (const { file, target } of IMPORTS.filter(({ own }) => own)) {
    const [from, to] = [file.split("/"), target.split("/")];
    const depth = from.findIndex((name, index) => name !== to[index]) + 1;
    const [user, used] = [from, to].map((path) => path.slice(0, depth).join("/"));
    uses.set(user, (uses.get(user) ?? new Set()).add(used));
  }

  const onCycle = [...uses.keys()].filter((start) => {
    const reached = new Set(uses.get(start));
    for (const part of reached) for (const next of uses.get(part) ?? []) reached.add(next);
    return reached.has(start);
  });
  expect(uses.get("server/gateway")).toContain("server/commands");
  expect(onCycle).toEqual([]);
});

test("the extension takes only types from pi, so that it runs in any pi", () => {
  const lines = globSync("client/extension/*.ts", { cwd: ROOT }).flatMap(
    (file) => readFileSync(join(ROOT, file), "utf8").match(/^import [^;]*"@earendil-works[^;]*;/gm) ?? [],
  );
  expect(lines.length).toBeGreaterThan(0);
  expect(lines.filter((line) => !line.startsWith("import type "))).toEqual([]);
});
