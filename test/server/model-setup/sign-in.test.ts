import { existsSync, globSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { ModelRuntime } from "@earendil-works/pi-coding-agent";
import { describe, expect, test } from "vitest";
import { explainReply } from "../../../client/web/transcript/rows/explanations.ts";
import { TIMING } from "../../../protocol/limits.ts";
import { isRunning, spawnServer } from "../../support/command.ts";
import { installExtension, putInPi } from "../../support/files.ts";
import {
  answer,
  askPi,
  ended,
  keyless,
  lastKey,
  pasteKey,
  piJson,
  piPath,
  piText,
  signInWhen,
  startEndpoint,
} from "../../support/model-setup.ts";
import { startServer } from "../../support/pier.ts";
import { greet } from "../../support/raw.ts";
import { redirectOf, startOAuth, USER_CODE } from "../../support/services/oauth.ts";
import { ask, lines } from "../../support/views.ts";
import { extension, shorten } from "../../support/workers.ts";

const providerOf = async (client, id) => (await client.modelSetup.read()).providers.find((one) => one.id === id);
const atLink = (client) => signInWhen(client, (signIn) => signIn?.link);

async function startSignIn(way) {
  const oauth = await startOAuth();
  const host = await startServer();
  const client = await host.connect();
  await client.modelSetup.signIn("acme", "oauth");
  await answer(client, "select", way);
  return { oauth, host, client, signIn: await atLink(client) };
}

describe("with an account", () => {
  const FLOWS = {
    "a link": ["browser", ({ link }) => fetch(link.url)],
    "a pasted redirect": [
      "browser",
      async ({ link }, client) => answer(client, "manual_code", ` ${await redirectOf(link.url)}\n`),
    ],
    "a device code": ["device-code", ({ link }) => link.code === USER_CODE && fetch(link.url)],
  };

  test.each(Object.keys(FLOWS))("%s signs in, and another client can finish what one began", async (flow) => {
    const [way, finish] = FLOWS[flow];
    const { oauth, host, client: first, signIn } = await startSignIn(way);
    first.close();
    const client = await host.connect();
    const session = await client.create();
    await ask(session, "To the demo");
    expect(await atLink(client)).toMatchObject({ id: signIn.id, name: "Acme", link: signIn.link, status: "running" });
    expect(await providerOf(client, "acme")).toMatchObject({ stored: null, ready: false });

    await finish(signIn, client);
    const outcome = await ended(client);
    expect([outcome.status, outcome.link, outcome.question]).toEqual(["done", undefined, undefined]);
    expect(await providerOf(client, "acme")).toMatchObject({ stored: "oauth", ready: true });
    await ask(session, "Hello");
    expect(lines(session).slice(-3)).toEqual(["notice: model_changed", "user: Hello", "assistant: echo: Hello"]);
    expect(lastKey(oauth.model)).toBe(oauth.accessToken);

    if (flow === "a link") await askPi("--model", "acme/m");
    expect(lastKey(oauth.model)).toBe(oauth.accessToken);
    await client.modelSetup.signOut("acme");
    await ask(session, "Signed out");
    expect(explainReply(session.view.items.at(-1)).title).toBe("The provider did not accept the key");
    expect([piJson("auth.json"), (await client.models()).map(({ id }) => id)]).toEqual([{}, ["demo"]]);
  });

  test("a code that is refused is not repeated in the error, and the sign-in can be started again", async () => {
    const { client, signIn } = await startSignIn("browser");
    await answer(client, "manual_code", (await redirectOf(signIn.link.url)).replace("code=code-", "code=wrong-"));
    expect(await ended(client)).toMatchObject({
      status: "failed",
      error: expect.stringContaining("code [hidden] is not"),
    });
    expect(piJson("auth.json")).toEqual({});
    expect((await client.modelSetup.signIn("acme", "oauth")).id).not.toBe(signIn.id);
  });

  test.each(["cancelled", "on a server that stops"])(
    "one that is %s closes pi's listener and saves nothing",
    async (how) => {
      const { host, client, signIn } = await startSignIn("browser");
      const redirect = await redirectOf(signIn.link.url);
      const gone = signInWhen(client, (now) => now === null);
      if (how === "on a server that stops") await host.restart();
      else await client.modelSetup.cancel(signIn.id);
      await gone;
      // pi prefers one port, which a sign-in of another test may have taken by now. That one answers 400.
      const { status } = await fetch(redirect).catch(() => ({ status: "refused" }));
      expect(status).toBeOneOf(["refused", 400]);
      await expect(client.modelSetup.answer(signIn.id, "any", redirect)).rejects.toMatchObject({ code: "not_found" });
      expect(piJson("auth.json")).toEqual({});
    },
  );

  test("one that takes too long is given up", async () => {
    shorten({ signInMs: 60 }, TIMING);
    const client = await (await startServer()).connect();
    await client.modelSetup.signIn("anthropic", "api_key");
    expect(await ended(client)).toMatchObject({
      status: "failed",
      error: expect.stringContaining("not finished within"),
    });
  });
});

describe("with a key", () => {
  test("under pier serve it is taken literally by a loaded session and by pi, and is kept nowhere else", async () => {
    const { model, url } = await startEndpoint();
    putInPi("models.json", { providers: { mine: keyless(url) } });
    const marker = join(process.env.HOME, "ran");
    const key = `!touch ${marker} $HOME \${HOME} $$ $! "zebra7"`;
    const host = await spawnServer(["--log-level", "debug"]);
    const client = await host.connect();
    const watcher = await greet(host);
    const session = await client.create();
    await ask(session, "To the demo");

    expect((await pasteKey(client, "mine", ` ${key}\n`)).status).toBe("done");
    await session.setModel("mine/m");
    await ask(session, "Hello");
    await askPi("--model", "mine/m");
    expect(model.requests.map(({ headers }) => headers.authorization)).toEqual([`Bearer ${key}`, `Bearer ${key}`]);
    expect([existsSync(marker), statSync(piPath("auth.json")).mode & 0o777]).toEqual([false, 0o600]);

    await pasteKey(client, "mine", "second-zebra7");
    await ask(session, "Again");
    expect(lastKey(model)).toBe("second-zebra7");

    for (const name of ["modelSetup", "pollModelSetup", "models"]) await watcher.request(name, {});
    const { stdout, stderr } = await host.stop();
    expect(JSON.stringify([watcher.messages, stdout, stderr])).not.toContain("zebra7");
    const files = globSync(["**/*", ".pier/**/*"], { cwd: process.env.HOME }).map((name) =>
      join(process.env.HOME, name),
    );
    expect(files).toContainEqual(expect.stringMatching(/\.pier\/.+/));
    expect(files.filter((file) => statSync(file).isFile() && readFileSync(file).includes("zebra7"))).toEqual([
      piPath("auth.json"),
    ]);
  });

  test("one that the provider quotes in its error is hidden, and a placeholder is not", async () => {
    const endpoint = await startEndpoint();
    endpoint.key = "another";
    putInPi("models.json", { providers: { mine: { ...keyless(endpoint.url), apiKey: "ollama" } } });
    const host = await startServer();
    const [client, watcher] = [await host.connect(), await greet(host)];
    const session = await client.create({ model: "mine/m" });
    await ask(session, "Hello");
    expect(session.view.items.at(-1).error).toContain("Bearer ollama");

    await watcher.request("attach", { session: session.id });
    await pasteKey(client, "mine", 'a "quoted" zebra7');
    await ask(session, "Again");
    expect(session.view.items.at(-1).error).toContain("Bearer [hidden]");
    await expect.poll(() => JSON.stringify(watcher.messages)).toContain("Bearer [hidden]");
    expect(JSON.stringify(watcher.messages)).not.toContain("zebra7");
  });

  test("a provider can ask several questions, and a bad answer leaves its question open", async () => {
    const client = await (await startServer()).connect();
    await client.modelSetup.signIn("cloudflare-workers-ai", "api_key");
    for (const bad of ["two\nlines", "“quoted”"]) {
      await expect(answer(client, "secret", bad)).rejects.toThrow("line break or a character that is not ASCII");
    }
    await answer(client, "secret", "made-up");
    await answer(client, "text", "account");
    await ended(client);
    expect(piJson("auth.json")).toEqual({
      "cloudflare-workers-ai": { type: "api_key", key: "made-up", env: { CLOUDFLARE_ACCOUNT_ID: "account" } },
    });
  });

  test("an empty key, an unknown provider and a way that it lacks all fail, and the saved key stays", async () => {
    const before = JSON.stringify({ groq: { type: "api_key", key: "made-up" } });
    putInPi("auth.json", before);
    const client = await (await startServer()).connect();
    expect((await pasteKey(client, "groq", "  ")).error).toContain("No key was entered");
    await client.modelSetup.signIn("nobody", "api_key");
    expect((await ended(client)).error).toContain('no provider "nobody"');
    await client.modelSetup.signIn("groq", "oauth");
    expect((await ended(client)).error).toContain("cannot sign in to Groq with an account");
    expect(piText("auth.json")).toBe(before);
  });

  test("two clicks start one sign-in, the first answer counts, and a command that is sent again does nothing", async () => {
    const host = await startServer();
    const [client, raw] = [await host.connect(), await greet(host)];
    const start = { key: "start", provider: "groq", method: "api_key" };
    const [{ result }, second] = await Promise.all([
      raw.request("signInToProvider", start),
      client.modelSetup.signIn("groq", "api_key"),
    ]);
    expect(second).toEqual(result);
    await expect(client.modelSetup.signIn("anthropic", "api_key")).rejects.toMatchObject({ code: "busy" });

    const { id, question } = await signInWhen(client, (signIn) => signIn.question);
    const reply = { key: "reply", id, question: question.id, answer: "first" };
    await raw.request("answerSignIn", reply);
    await expect(client.modelSetup.answer(id, question.id, "second")).rejects.toMatchObject({
      code: "already_answered",
    });
    await ended(client);
    expect((await raw.request("answerSignIn", reply)).result).toEqual({});
    expect((await raw.request("signInToProvider", start)).result).toEqual(result);
    expect([(await signInWhen(client, Boolean)).status, piJson("auth.json").groq.key]).toEqual(["done", "first"]);

    await raw.request("signOutOfProvider", { key: "out", provider: "groq" });
    await pasteKey(client, "groq", "newer");
    await raw.request("signOutOfProvider", { key: "out", provider: "groq" });
    expect(piJson("auth.json").groq.key).toBe("newer");
  });
});

test("the list says where each provider's credentials come from", async () => {
  process.env.GROQ_API_KEY = "made-up";
  putInPi("auth.json", { openai: { type: "api_key", key: "$UNSET" }, gone: { type: "api_key", key: "made-up" } });
  const client = await (await startServer()).connect();
  const { providers } = await client.modelSetup.read();
  expect(providers.filter(({ ready, stored }) => ready || stored)).toMatchObject([
    { id: "gone", stored: "api_key", ready: false, methods: [] },
    { id: "groq", stored: null, ready: true, source: "GROQ_API_KEY" },
    { id: "openai", stored: "api_key", ready: false },
  ]);
  expect(providers.find(({ id }) => id === "anthropic").methods.map(({ method }) => method)).toEqual([
    "oauth",
    "api_key",
  ]);
});

test("a host's own runtime is listed, and nothing can be changed", async () => {
  const modelRuntime = await ModelRuntime.create();
  await modelRuntime.setRuntimeApiKey("groq", "made-up");
  const client = await (await startServer({ modelRuntime })).connect();
  expect((await client.modelSetup.read()).readOnly).toContain("embeds Pier");
  expect((await providerOf(client, "groq")).ready).toBe(true);
  await client.modelSetup.signIn("groq", "api_key");
  expect((await ended(client)).error).toContain("embeds Pier");
  const saving = client.modelSetup.saveEndpoint({ id: "mine", baseUrl: "http://127.0.0.1:1", models: [{ id: "m" }] });
  await expect(saving).rejects.toMatchObject({ code: "bad_configuration" });
  expect(existsSync(piPath("models.json"))).toBe(false);
});

describe("an extension's provider", () => {
  const provider = (login) => `pi.registerProvider("corp", {
    baseUrl: "http://127.0.0.1:1", api: "openai-completions",
    models: [{ id: "m", name: "M", input: ["text"], contextWindow: 9999, maxTokens: 99, cost: {} }],
    oauth: { name: "Corp", getApiKey: ({ access }) => access, refreshToken: (old) => old, async login(ui) { ${login} } },
  });`;

  test("signs in from a worker of its own, which holds up no other job and ends with the sign-in", async () => {
    const login = `const access = await ui.onPrompt({ message: String(process.pid) });
      return { access, refresh: "r", expires: Date.now() + 1e7 };`;
    putInPi("extensions/corp.js", extension(provider(login)));
    const client = await (await startServer({ workers: true })).connect();
    await client.modelSetup.signIn("corp", "oauth");
    const worker = Number((await signInWhen(client, ({ question }) => question)).question.text);
    expect(worker).not.toBe(process.pid);
    expect(await providerOf(client, "corp")).toMatchObject({ stored: null, methods: [{ label: "Corp" }] });

    await answer(client, "text", "token");
    await ended(client);
    expect(piJson("auth.json").corp).toMatchObject({ type: "oauth", access: "token" });
    await expect.poll(() => isRunning(worker)).toBe(false);
  });

  test("gets the same id for this installation each time, which is saved only with a sign-in that works", async () => {
    installExtension(`pi.registerProvider({
      id: "corp", name: "Corp", getModels: () => [],
      auth: { oauth: { name: "Corp", toAuth: async () => ({}), async login(ui, { getDeviceId }) {
        const access = getDeviceId();
        await ui.prompt({ type: "text", message: "Go on?" });
        return { type: "oauth", access, refresh: getDeviceId(), expires: Date.now() + 1e7 };
      } } },
    });`);
    const client = await (await startServer()).connect();
    const signIn = async () => {
      await client.modelSetup.signIn("corp", "oauth");
      await signInWhen(client, ({ question }) => question);
    };
    await signIn();
    expect(existsSync(piPath("settings.json"))).toBe(false);
    await answer(client, "text", "");
    await ended(client);
    const { deviceId } = piJson("settings.json");
    await signIn();
    await answer(client, "text", "");
    await ended(client);
    expect(piJson("auth.json").corp).toMatchObject({ access: deviceId, refresh: deviceId });
  });

  test("cannot put a script in the page's link", async () => {
    installExtension(provider(`ui.onAuth({ url: "javascript:void 0" });`));
    const client = await (await startServer()).connect();
    await client.modelSetup.signIn("corp", "oauth");
    expect((await ended(client)).error).toContain("not a web address");
  });

  test("that ends its process as it loads does not keep anybody from pi's own providers", async () => {
    installExtension("process.exit(1);");
    const client = await (await startServer({ workers: true })).connect();
    expect((await pasteKey(client, "groq", "made-up")).status).toBe("done");
  });
});
