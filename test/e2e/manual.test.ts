/** Runs the snippets in the manual, as they stand. */

import { chmodSync, cpSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { SECRET, startBridge } from "../support/chat.ts";
import { launch, PI, PIER, pier, spawnServer } from "../support/command.ts";
import { put, putInPi, ROOT, temporaryDirectory } from "../support/files.ts";
import { scriptModel } from "../support/pier.ts";
import { bash, call, say, textOfMessage } from "../support/services/model.ts";
import { startNginx } from "../support/services/nginx.ts";
import { reservePort } from "../support/services/ports.ts";
import { findProgram } from "../support/services/programs.ts";
import { makeCertificate } from "../support/services/tls.ts";

function snippetsOf(page, language) {
  const found = [...readFileSync(join(ROOT, "docs", page), "utf8").matchAll(/^```(\w+)\n(.*?)^```$/gms)];
  return found.filter(([, name]) => name === language).map(([, , code]) => code);
}

/** One shell runs them all, with `pier` and `pi` on its path. Resolves with what each printed. */
async function runInShell(page, host, env) {
  const bin = temporaryDirectory();
  for (const [name, script] of Object.entries({ pier: PIER, pi: PI })) {
    chmodSync(put(bin, name, `#!/bin/sh\nexec "${process.execPath}" "${script}" "$@"`), 0o755);
  }
  const script = snippetsOf(page, "sh").join("echo NEXT-SNIPPET\n");
  const options = { cwd: host.workspace, env: { ...env, PATH: `${bin}:${process.env.PATH}` } };
  const { code, stdout, stderr } = await launch("bash", ["-euo", "pipefail", "-c", script], options).ended;
  expect(code, stderr).toBe(0);
  return stdout.split("NEXT-SNIPPET\n");
}

/** A project outside the checkout, with Pier as it is packed. */
function userProject() {
  const root = temporaryDirectory();
  const modules = dirname(put(root, "node_modules/.keep", ""));
  for (const name of readdirSync(join(ROOT, "node_modules")))
    symlinkSync(join(ROOT, "node_modules", name), join(modules, name));
  for (const name of ["dist", "package.json"])
    cpSync(join(ROOT, name), join(modules, "pi-pier", name), { recursive: true });
  put(root, "package.json", { type: "module" });
  const compilerOptions = { strict: true, module: "nodenext", target: "es2023", types: ["node"], skipLibCheck: true };
  put(root, "tsconfig.json", { compilerOptions });
  return root;
}

/** Compiles a page's programs strictly. Resolves with a function for each, which starts it. */
async function compilePrograms(page) {
  const cwd = userProject();
  const files = snippetsOf(page, "ts").map((code, index) => put(cwd, `program${index}.ts`, code));
  put(
    cwd,
    "wrong.ts",
    `import { createServer } from "pi-pier";\n// @ts-expect-error\nexport const wrong = () => createServer({ customTools: [1] });`,
  );
  expect(await launch(process.execPath, [join(ROOT, "node_modules/typescript/bin/tsc")], { cwd }).ended).toMatchObject({
    code: 0,
    stdout: "",
  });
  return files.map((file) => (options) => launch(process.execPath, [file.replace(/ts$/, "js")], { cwd, ...options }));
}

/** Each must end by itself, so none may leave a handle open. */
async function runPrograms(page) {
  const outputs = [];
  for (const start of await compilePrograms(page)) {
    const { code, stdout, stderr } = await start().ended;
    expect(code, stderr).toBe(0);
    outputs.push(stdout);
  }
  return outputs;
}

const hasTools = findProgram("curl") && findProgram("jq");

test("embedding.md", async () => {
  const model = await scriptModel();
  model.reply(call("stock", { product: "anchor" }));
  expect(await runPrograms("embedding.md")).toEqual([
    expect.stringMatching(/^Session [\w-]+ asks about anchor\n.*echo: anchor: 12 in stock/s),
    "echo: Say hello\n\n",
    "Ann has 1\nBob has 0\n",
  ]);
  expect(model.requests[0].body.tools.map((tool) => tool.function.name)).toEqual(["stock"]);
});

test.skipIf(!hasTools)("http.md", async () => {
  const model = await scriptModel();
  const echo = model.otherwise;
  model.otherwise = (body) => {
    const prompt = textOfMessage(body.messages.at(-1));
    if (prompt.startsWith("How many tests")) return say('{"failing": 2}');
    return prompt === "Clean up" ? bash("true") : echo(body);
  };
  const host = await spawnServer();
  const patterns = [
    /"\/api\/tasks"/,
    /pier-session: .*echo: What is in.*agent_settled/s,
    /^done\necho: Run the tests\n$/,
    /^2\n$/,
    /^{"revision":\d+}$/,
    /^echo: Hello\nuser\nassistant\n.*"added":[1-9]/,
    /^(echo: Once only\n){2}$/,
    /pier_runs_total 7/,
  ];
  expect(await runInShell("http.md", host, { PIER_URL: host.url, PIER_TOKEN: host.token })).toEqual(
    patterns.map((one) => expect.stringMatching(one)),
  );
  expect(model.requests).toHaveLength(8);
});

test.skipIf(!hasTools)("cli.md", async () => {
  const model = await scriptModel();
  putInPi("models.json", {
    providers: { own: { baseUrl: model.url, api: "openai-completions", apiKey: "x", models: [{ id: "m" }] } },
  });
  const host = await spawnServer();
  const patterns = [
    /^echo: Why.*semicolon\n\nExplain this log\n.*"assistant"\n1\n$/s,
    /echo: List the files.*echo: Now fix it\n$/s,
    /^echo: Go on\n/,
  ];
  expect(await runInShell("cli.md", host)).toEqual(patterns.map((one) => expect.stringMatching(one)));
});

test("channels.md: the adapter", async () => {
  const model = await scriptModel();
  model.reply(say("Ahoy"));
  const [start] = await compilePrograms("channels.md");
  const { child, printed, ended } = start({ input: null });
  child.stdin.write("Hello there\n");
  await printed(/^Pier: Ahoy$/m);
  child.stdin.end();
  expect((await ended).code).toBe(0);
  expect(JSON.stringify(model.requests[0].body.messages.at(-1))).toContain("Hello there");
});

test.skipIf(!hasTools || !findProgram("openssl"))("channels.md: the webhook", async () => {
  const [model, bridge] = [await scriptModel(), await startBridge()];
  model.reply(say("Ahoy"));
  const [settings] = snippetsOf("channels.md", "json");
  const file = put(temporaryDirectory(), "channels.json", settings.replace(/http:[^"]+/, bridge.webhook.url));
  const env = { BRIDGE_SECRET: SECRET };
  const host = await spawnServer(["--channels", file], { env });
  const [answer] = await runInShell("channels.md", host, { ...env, PIER_URL: host.url });
  expect(JSON.parse(answer)).toMatchObject({ outcome: "woke", duplicate: false });
  expect(await bridge.find(Boolean)).toMatchObject({ conversationId: "c", text: "Ahoy" });
});

test.skipIf(!findProgram("nginx") || !findProgram("openssl"))(
  "deployment.md: the unit's command, behind nginx",
  async () => {
    await scriptModel();
    const [port, { cert, key }] = [await reservePort(), makeCertificate()];
    const url = `https://127.0.0.1:${port}`;
    const [, flags] = /^ExecStart=\S+ serve (.*)$/m.exec(snippetsOf("deployment.md", "ini")[0]);
    const host = await spawnServer([...flags.split(" "), "--data-dir", temporaryDirectory(), "--public-url", url]);
    const site = snippetsOf("deployment.md", "nginx")[0]
      .replace("127.0.0.1:4141", new URL(host.address).host)
      .replace("listen 443", `listen 127.0.0.1:${port}`)
      .replace(/\S+fullchain.pem/, cert)
      .replace(/\S+key.pem/, key);
    await startNginx(await reservePort(), "", site);

    const remote = { env: { PIER_URL: url, PIER_TOKEN: host.token, NODE_EXTRA_CA_CERTS: cert } };
    expect((await pier(["doctor", url], remote)).code).toBe(0);
    expect((await pier(["-p", "Through"], remote)).stdout).toBe("echo: Through\n");
  },
);
