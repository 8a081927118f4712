/** Runs the snippets in the manual, as they stand. */

import { chmodSync, cpSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { launch, PI, PIER, spawnServer } from "../support/command.ts";
import { put, putInPi, ROOT, temporaryDirectory } from "../support/files.ts";
import { call } from "../support/model.ts";
import { scriptModel } from "../support/pier.ts";
import { findProgram } from "../support/programs.ts";

/** Every snippet of a page, all of which must be in that language. */
function snippetsOf(page, language) {
  const found = [...readFileSync(join(ROOT, "docs", page), "utf8").matchAll(/^```(\w+)\n(.*?)^```$/gms)];
  expect(new Set(found.map(([, name]) => name))).toEqual(new Set([language]));
  return found.map(([, , code]) => code);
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

/** Compiles a page's programs strictly and runs them. Each must end by itself, so none may leave a handle open. */
async function runPrograms(page) {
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
  const outputs = [];
  for (const file of files) {
    const { code, stdout, stderr } = await launch(process.execPath, [file.replace(/ts$/, "js")], { cwd }).ended;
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
    expect.stringContaining("echo: anchor: 12 in stock"),
    "echo: Say hello\n\n",
  ]);
  expect(model.requests[0].body.tools.map((tool) => tool.function.name)).toEqual(["stock"]);
});

test.skipIf(!hasTools)("http.md", async () => {
  const model = await scriptModel();
  const host = await spawnServer();
  const patterns = [
    /"\/api\/tasks"/,
    /pier-session: .*echo: What is in.*agent_settled/s,
    /^echo: Hello\nuser\nassistant\n.*"added":[1-9]/,
    /^(echo: Once only\n){2}$/,
    /pier_runs_total 4/,
  ];
  expect(await runInShell("http.md", host, { PIER_URL: host.url, PIER_TOKEN: host.token })).toEqual(
    patterns.map((one) => expect.stringMatching(one)),
  );
  expect(model.requests).toHaveLength(4);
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
