import { chmodSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { ModelRuntime } from "@earendil-works/pi-coding-agent";
import * as fc from "fast-check";
import { parse } from "jsonc-parser";
import { expect, test } from "vitest";
import { saveCredential } from "../../../server/agent/model-setup/credentials.ts";
import { JsonText } from "../../../server/agent/model-setup/json-text.ts";
import { MODELS_FILE } from "../../../server/agent/model-setup/pi-file.ts";
import { spawnServer } from "../../support/command.ts";
import { put, putInPi, temporaryDirectory } from "../../support/files.ts";
import { ended, piJson, piPath, piText } from "../../support/model-setup.ts";
import { startServer } from "../../support/pier.ts";
import { gate } from "../../support/services/model.ts";
import { SOAKING } from "../../support/soak.ts";

const RUNS = { numRuns: SOAKING ? 5000 : 100 };
const modeOf = (path) => statSync(path).mode & 0o777;
const key = (text) => ({ type: "api_key", key: text });

test("pi reads back any key as it was given", async () => {
  const pieces = fc.constantFrom("$", "!", "{", "}", "HOME", "\\", '"', " ", "$$", "//");
  const keys = fc.string({ unit: pieces, minLength: 1 });
  const runtime = await ModelRuntime.create();
  const readsBack = fc.asyncProperty(keys, async (text) => {
    await saveCredential("groq", key(text));
    expect((await runtime.getAuth("groq"))?.auth.apiKey).toBe(text);
  });
  await fc.assert(readsBack, { numRuns: SOAKING ? 500 : 40, examples: [["!true"], ["$HOME"]] });
});

test("an edit changes one value and keeps every comment, however the file is laid out", async () => {
  const gap = fc.constantFrom("", " ", "\n", "\r\n\t", " // note, }\n", "\n  // note\n  ");
  const member = fc.tuple(gap, fc.constantFrom("a", "b", "c"), fc.constantFrom("1", "[2]", '{ "x": "//" }'), gap);
  const file = fc.tuple(fc.array(member, { maxLength: 4 }), fc.boolean(), gap).map(([members, trailing, end]) => {
    const body = members.map(([before, name, value, after]) => `${before}"${name}": ${value}${after}`).join(",");
    return `{${body}${trailing && body ? "," : ""}${end}}`;
  });
  const read = (text) => {
    const errors = [];
    const value = { ...parse(text, errors, { allowTrailingComma: true }) };
    return { value, errors, comments: text.split("// note").length };
  };
  const edit = fc.property(
    file,
    fc.constantFrom("a", "d"),
    fc.constantFrom(undefined, 5, { y: [1] }),
    (text, name, value) => {
      const json = new JsonText(text);
      json.set([name], value);
      const before = read(text);
      expect(read(json.text)).toEqual({ ...before, value: { ...before.value, [name]: value } });
    },
  );
  await fc.assert(edit, RUNS);
});

test("a byte order mark, line endings, tabs, a link and the mode all stay, and undoing the edit restores the file", async () => {
  const before = '\uFEFF{\r\n\t"providers": {\r\n\t\t"a": { "baseUrl": "http://x" } // Mine.\r\n\t}\r\n}\r\n';
  const folder = temporaryDirectory();
  const target = put(folder, "models.json", before);
  chmodSync(target, 0o644);
  symlinkSync(target, piPath("models.json"));

  await MODELS_FILE.change((json) => json.set(["providers", "b", "baseUrl"], "http://y"));
  expect(readFileSync(target, "utf8")).toBe(
    before.replace(" // Mine.", ', // Mine.\r\n\t\t"b": {\r\n\t\t\t"baseUrl": "http://y"\r\n\t\t}'),
  );
  expect((await ModelRuntime.create()).getProvider("b").baseUrl).toBe("http://y");
  await MODELS_FILE.change((json) => json.set(["providers", "b"], undefined));
  expect([readFileSync(target, "utf8"), modeOf(target), readdirSync(folder)]).toEqual([before, 0o644, ["models.json"]]);
  expect(lstatSync(piPath("models.json")).isSymbolicLink()).toBe(true);
});

test("auth.json is replaced whole, is closed to others, and can be a link to a file that is not there yet", async () => {
  const target = join(temporaryDirectory(), "keys.json");
  symlinkSync(target, piPath("auth.json"));
  await saveCredential("a", key("1"));
  expect(modeOf(target)).toBe(0o600);
  chmodSync(target, 0o644);
  const { ino } = statSync(target);
  await saveCredential("b", key("2"));
  expect([modeOf(target), statSync(target).ino === ino, piJson("auth.json")]).toEqual([
    0o640,
    false,
    { a: key("1"), b: key("2") },
  ]);
});

test("a save waits while pi is refreshing a token, so neither write is lost", async () => {
  putInPi("auth.json", { rotating: { type: "oauth", access: "old", refresh: "old", expires: 1 } });
  const refreshing = gate();
  const runtime = await ModelRuntime.create({ refreshOnCreate: false });
  const refreshToken = async () => {
    await refreshing();
    return { access: "new", refresh: "new", expires: Date.now() + 1e7 };
  };
  runtime.registerProvider("rotating", {
    oauth: { name: "R", login() {}, refreshToken, getApiKey: ({ access }) => access },
  });
  const refreshed = runtime.getAuth("rotating");
  await refreshing.reached;
  const saved = saveCredential("groq", key("made-up"));
  // Long enough for a save that ignored the lock, since this one goes through the same steps.
  await MODELS_FILE.change((json) => json.set(["providers"], {}));
  refreshing.open();
  await Promise.all([refreshed, saved]);
  expect(piJson("auth.json")).toMatchObject({ rotating: { refresh: "new" }, groq: key("made-up") });
});

test.each([
  ["auth.json", '{\n"groq": { "key": zebra7 } }', "at line 2"],
  ["auth.json", "[]", "does not hold a JSON object"],
  ["models.json", '{ "providers": { "apiKey": zebra7 } }', "at line 1"],
  ["models.json", '{ /* pi allows only line comments */ "providers": {} }', "at line 1"],
  ["models.json", '{ "providers": { "a": { "models": 7 } } }', "providers.a.models"],
  ["models.json", Buffer.from('{ "providers": {} } // \xe9', "latin1"), "cannot be read"],
  ["settings.json", '{ "theme": "dark", }', "at line 1"],
])("a broken %s is named, not quoted, and left alone: %#", async (name, content, fault) => {
  const before = readFileSync(putInPi(name, content));
  const client = await (await startServer()).connect();
  const setup = client.modelSetup;
  const endpoint = { id: "local", baseUrl: "http://127.0.0.1:1", apiKey: "made-up", models: [{ id: "m" }] };
  const change = name === "settings.json" ? setup.setDefault(null) : setup.saveEndpoint(endpoint);
  const messages = [await change.catch(({ message }) => message), ...(await setup.read()).problems];
  if (name === "auth.json") {
    await setup.signIn("groq", "api_key");
    messages.push((await ended(client)).error);
  }

  expect(messages.length).toBeGreaterThan(1);
  for (const message of messages) expect(message).toContain(fault);
  expect(JSON.stringify([messages, await client.models().catch(({ message }) => message)])).not.toContain("zebra7");
  expect(readFileSync(piPath(name))).toEqual(before);
  expect(piText("auth.json")).not.toContain("made-up");
});

test("the log names a broken models.json, and does not quote it", async () => {
  putInPi("models.json", '{ "providers": { "apiKey": zebra7 } }');
  const host = await spawnServer([]);
  await (await host.connect()).modelSetup.read();
  const { stderr } = await host.stop();
  expect(stderr).toContain("Failed to parse models.json");
  expect(stderr).not.toContain("zebra7");
});
