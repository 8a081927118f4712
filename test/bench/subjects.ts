/** The servers that are compared. Each can start, make a session, and run a prompt to its end. */

import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { connect } from "../../dist/client/index.js";
import { reservePort } from "../support/services/ports.ts";
import { afterRun, sandbox, start } from "./processes.ts";
import { now } from "./text.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const PEERS = join(ROOT, ".peers");
export const OPENCODE = join(PEERS, `node_modules/opencode-linux-${process.arch}/bin/opencode`);
const TOKEN = "the-token-of-the-benchmark-and-no-secret";

export const PEER_VERSIONS = { "opencode-ai": "1.19.5", "@opencode-ai/plugin": "1.19.3", "@agegr/pi-web": "0.9.3" };

export function installPeers() {
  if (existsSync(join(PEERS, "node_modules/.package-lock.json"))) return;
  mkdirSync(PEERS, { recursive: true });
  writeFileSync(join(PEERS, "package.json"), JSON.stringify({ private: true, dependencies: PEER_VERSIONS }));
  execFileSync("npm", ["install", "--ignore-scripts", "--no-audit", "--no-fund"], {
    cwd: PEERS,
    stdio: ["ignore", 2, 2],
  });
}

/** Resolves once the server answers on `path`. The peers print their ready lines before they do. */
async function launch(kind, port, path, begin) {
  const url = `http://127.0.0.1:${port}`;
  const headers = kind === "pier" ? { authorization: `Bearer ${TOKEN}` } : {};
  const startedAt = now();
  const child = begin();
  const answers = () =>
    fetch(url + path, { headers, signal: AbortSignal.timeout(300) }).then(
      ({ ok }) => ok,
      () => false,
    );
  while (!(await Promise.race([answers(), child.died]))) await delay(10);

  const post = async (route, body) => {
    const init = {
      method: "POST",
      headers: { "content-type": "application/json", ...headers },
      body: JSON.stringify(body),
    };
    const response = await fetch(url + route, init);
    if (!response.ok) throw new Error(`${kind} refused ${route}: ${await response.text()}`);
    return response.text();
  };
  return { ...child, kind, url, post, startedAt, readyMs: now() - startedAt };
}

function piSandbox(model) {
  const box = sandbox();
  const provider = {
    baseUrl: model.url,
    api: "openai-completions",
    apiKey: "none",
    models: [{ id: "m", contextWindow: 10_000_000 }],
  };
  box.put("agent/models.json", { providers: { mock: provider } });
  box.put("agent/settings.json", {
    defaultProvider: "mock",
    defaultModel: "m",
    enableInstallTelemetry: false,
    compaction: { enabled: false },
  });
  return box;
}

/** Each takes the sandbox of an earlier start, to start there again. */
export const SUBJECTS = {
  async pier(model, { box = piSandbox(model), flags = [], script = "scripts/pier.js" } = {}) {
    const port = await reservePort();
    const probe = [
      "--expose-gc",
      "--require",
      join(ROOT, "test/bench/probe.cjs"),
      ...(process.env.PIER_BENCH_NODE_FLAGS?.split(" ") ?? []),
    ];
    const args = [...probe, join(ROOT, script), "serve", "--port", String(port), ...flags];
    const options = { cwd: box.cwd, env: { ...box.env, PIER_TOKEN: TOKEN }, ipc: true };
    const server = await launch("pier", port, "/api/sessions", () => start(process.execPath, args, options));
    // A profile is written only on an orderly exit.
    if (process.env.PIER_BENCH_NODE_FLAGS) afterRun(() => server.stop("SIGINT"));
    return {
      ...server,
      box,
      token: TOKEN,
      memory: () => server.ask("memory"),
      longestBlockMs: () => server.ask("block"),
      create: async () => JSON.parse(await server.post("/api/sessions", {})).session,
      prompt: (session, prompt) => server.post(`/api/sessions/${session}/prompt`, { prompt }),
      async connect() {
        const client = await connect({ url: server.url, token: TOKEN });
        afterRun(() => client.close());
        return client;
      },
    };
  },

  async floor(model, { box = piSandbox(model) } = {}) {
    const port = await reservePort();
    const server = await launch("floor", port, "/", () =>
      start(process.execPath, [join(ROOT, "test/bench/floor.ts"), String(port)], box),
    );
    return {
      ...server,
      box,
      create: () => server.post("/create"),
      prompt: (session, text) => server.post(`/${session}`, { text }),
    };
  },

  async opencode(model, { box = opencodeSandbox(model), withApp = false } = {}) {
    const port = await reservePort();
    const args = ["serve", "--hostname", "127.0.0.1", "--port", String(port)];
    const env = withApp ? box.env : { ...box.env, OPENCODE_DISABLE_EMBEDDED_WEB_UI: "1" };
    const server = await launch("opencode", port, "/global/health", () => start(OPENCODE, args, { ...box, env }));
    const message = (text) => ({ model: { providerID: "mock", modelID: "m" }, parts: [{ type: "text", text }] });
    return {
      ...server,
      box,
      create: async () => JSON.parse(await server.post("/session", { title: "bench" })).id,
      prompt: (session, text) => server.post(`/session/${session}/message`, message(text)),
    };
  },

  async "pi-web"(model, { box = piSandbox(model) } = {}) {
    const port = await reservePort();
    const quiet = {
      PI_TELEMETRY: "0",
      PI_SKIP_VERSION_CHECK: "1",
      PI_WEB_SKIP_VERSION_CHECK: "1",
      NEXT_TELEMETRY_DISABLED: "1",
    };
    const args = [
      join(PEERS, "node_modules/@agegr/pi-web/bin/pi-web.js"),
      "-H",
      "127.0.0.1",
      "-p",
      String(port),
      "--no-open",
    ];
    const options = { cwd: box.cwd, env: { ...box.env, ...quiet } };
    const server = await launch("pi-web", port, "/api/agent/running", () => start(process.execPath, args, options));
    const fresh = { cwd: box.cwd, type: "ensure_session", provider: "mock", modelId: "m" };
    return {
      ...server,
      box,
      create: async () => JSON.parse(await server.post("/api/agent/new", fresh)).sessionId,
      prompt: (session, message) => server.post(`/api/agent/${session}`, { type: "prompt", message }),
    };
  },
};

/** With all that would reach the network, or add work of its own, turned off. */
function opencodeSandbox(model) {
  const box = sandbox();
  const extras =
    "AUTOUPDATE MODELS_FETCH LSP_DOWNLOAD DEFAULT_PLUGINS CLAUDE_CODE EXTERNAL_SKILLS PROJECT_CONFIG AUTOCOMPACT";
  for (const extra of extras.split(" ")) box.env[`OPENCODE_DISABLE_${extra}`] = "1";
  for (const kind of ["CONFIG", "DATA", "CACHE", "STATE"]) box.env[`XDG_${kind}_HOME`] = join(box.home, kind);
  box.env.OPENCODE_PURE = "1";

  const models = { m: { name: "m", limit: { context: 10_000_000, output: 32_000 } } };
  const mock = { npm: "@ai-sdk/openai-compatible", options: { baseURL: model.url, apiKey: "none" }, models };
  const off = {
    autoupdate: false,
    share: "disabled",
    lsp: false,
    formatter: false,
    snapshot: false,
    server: { mdns: false },
  };
  box.put("CONFIG/opencode/opencode.json", {
    ...off,
    enabled_providers: ["mock"],
    model: "mock/m",
    small_model: "mock/m",
    provider: { mock },
  });
  // It would download these two if they were missing. No job makes it search files.
  box.put("bin/rg", "#!/bin/sh\nexit 1\n");
  const dependencies = { "@opencode-ai/plugin": PEER_VERSIONS["@opencode-ai/plugin"] };
  box.put("CONFIG/opencode/package.json", { dependencies });
  box.put("CONFIG/opencode/package-lock.json", { packages: { "": { dependencies } } });
  symlinkSync(join(PEERS, "node_modules"), join(box.home, "CONFIG/opencode/node_modules"));
  return box;
}
