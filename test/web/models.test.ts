import { expect, test } from "vitest";
import { putInPi } from "../support/files.ts";
import { keyless, lastKey, piJson, startEndpoint } from "../support/model-setup.ts";
import { startServer } from "../support/pier.ts";
import { redirectOf, startOAuth, USER_CODE } from "../support/services/oauth.ts";
import { startProxy } from "../support/services/proxy.ts";
import { ask } from "../support/views.ts";
import {
  button,
  chooseModel,
  command,
  describeInBrowser,
  dialog,
  doubleClick,
  modelOptions,
  newProfile,
  openTab,
  send,
  shows,
} from "../support/web/browser.ts";
import { checkScreen, LOOKS } from "../support/web/looks.ts";

const entry = (page, name) => dialog(page, "Models").getByRole("listitem", { name, exact: true });
const says = (page, text) => dialog(page, "Models").getByText(text).first().waitFor();
const everythingKept = (page) =>
  page.evaluate(() => JSON.stringify([{ ...localStorage }, { ...sessionStorage }, document.documentElement.outerHTML]));

async function open(profile, session) {
  const host = await startServer();
  const client = await host.connect();
  const made = await session?.(client);
  const proxy = await startProxy(host);
  const link = `${proxy.url}/#token=${host.token}${made ? `&session=${made.id}` : "&new"}`;
  const context = await newProfile(profile);
  return { client, proxy, link, context, session: made, page: await openTab(link, context) };
}

describeInBrowser("the Models screen", () => {
  test.each(LOOKS)(
    "%s, on a %s: from the welcome to an endpoint and a sign-in, and each step fits",
    async (colorScheme, device, screen) => {
      await startOAuth();
      const endpoint = await startEndpoint([
        { id: "qwen3-coder:30b", max_model_len: 65_536 },
        { id: "nomic-embed-text" },
      ]);
      const { page } = await open({ ...screen, colorScheme, reducedMotion: "reduce" });
      const check = (name) => checkScreen(page, colorScheme, device, `models-${name}`);
      await button(page, "Set up a model").click();
      await button(page, "Add an endpoint").click();
      await page.getByLabel("Name").fill("openai");
      await page.getByLabel("Address").fill(endpoint.url.replace("/v1", ""));
      await page.keyboard.press("Enter");
      await says(page, "It answered with 2 models");
      await page.getByRole("checkbox", { name: "nomic-embed-text" }).uncheck();
      await page.getByLabel("Input price").fill("0.5");
      await button(page, "Save").click();
      await says(page, "The name openai is taken");
      await check("endpoint");
      await page.getByLabel("Name").fill("ollama");
      await button(page, "Save").click();
      await entry(page, "ollama").waitFor();
      expect(piJson("models.json").providers.ollama).toMatchObject({
        baseUrl: endpoint.url,
        models: [{ id: "qwen3-coder:30b", contextWindow: 65_536, cost: { input: 0.5 } }],
      });

      await button(page, /^Default: /).click();
      await check("picker");
      await page.getByRole("option", { name: /qwen3/ }).click();
      await button(page, "Default: qwen3-coder:30b").waitFor();
      await check("overview");
      await button(entry(page, "Acme"), "Sign in").click();
      await button(page, /with browser/).click();
      await page.getByRole("link", { name: /^Open 127/ }).waitFor();
      await check("sign-in");
      await button(page, "Cancel").click();
      await entry(page, "Acme").waitFor();
      await button(page, "Close").click();
      await button(page, "Set up a model").waitFor({ state: "hidden" });
      await send(page, "Hello");
      if (device === "phone") await button(page, "Send").click();
      await shows(page, "echo: Hello");
    },
  );

  test("from the demo: a sign-in outlasts a reload, a second tab follows it, and the next prompt is real", async () => {
    const oauth = await startOAuth();
    const { page, link, context } = await open(undefined, (client) => client.create());
    await send(page, "Hello");
    await shows(page, "To talk to a real model");
    await button(page, "Set up a model").click();
    await page.getByLabel("Search the providers").fill("acm");
    await doubleClick(button(entry(page, "Acme"), "Sign in"));
    await button(page, /device code/).click();
    await says(page, USER_CODE);
    await page.reload();
    await says(page, USER_CODE);

    const other = await openTab(link, context);
    await button(other, "Set up a model").click();
    await says(other, USER_CODE);
    await button(other, "Cancel").click();
    await button(entry(page, "Acme"), "Sign in").click();
    await button(page, /with browser/).click();
    const address = await page.getByRole("link", { name: /^Open 127/ }).getAttribute("href");
    await other.getByLabel(/paste the final address/).fill(await redirectOf(address));
    await other.keyboard.press("Enter");
    await says(page, "Signed in to Acme");
    await button(page, "Done").click();
    await page.getByText("Your next prompt goes to it").waitFor();
    await send(page, "For real");
    await shows(page, "echo: For real");
    expect(lastKey(oauth.model)).toBe(oauth.accessToken);

    await button(entry(other, "Acme"), "Sign out").click();
    await button(dialog(other, "Sign out of Acme?"), "Sign out").click();
    await expect.poll(() => piJson("auth.json")).toEqual({});
  });

  test("from a 401: a key that is sent as the network fails arrives once, and the browser keeps none of it", async () => {
    const endpoint = await startEndpoint();
    endpoint.key = "zebra7";
    putInPi("models.json", { providers: { groq: keyless(endpoint.url) } });
    putInPi("auth.json", { groq: { type: "api_key", key: "expired" } });
    const { client, session, page, proxy } = await open(undefined, (client) => client.create({ model: "groq/m" }));
    await ask(session, "Hello");
    const driver = await openTab((await client.share(session.id, { role: "driver" })).url);
    await button(driver, "Retry").waitFor();
    expect(await button(driver, "Set up models").count()).toBe(0);

    await button(page, "Set up models").click();
    await button(entry(page, "Groq"), "Change the key").click();
    await page.getByLabel("Enter Groq API key").fill("zebra7");
    proxy.down = () => {};
    await page.keyboard.press("Enter");
    await expect.poll(() => piJson("auth.json").groq.key).toBe("zebra7");
    proxy.goOffline();
    await says(page, "out of reach");
    expect(await everythingKept(page)).not.toContain("zebra7");
    proxy.heal();
    await page.evaluate(() => dispatchEvent(new Event("online")));
    await button(page, "Done").click();
    await button(page, "Retry").click();
    await shows(page, "echo: Hello");
  });

  test("the picker is searched by any words, puts recent models first, and sees what was added elsewhere", async () => {
    const provider = (...ids) => ({ ...keyless("http://127.0.0.1:1"), apiKey: "k", models: ids.map((id) => ({ id })) });
    putInPi("models.json", { providers: { p: provider("small", "large"), q: provider("tiny", "large") } });
    const { client, session, page } = await open(undefined, (client) => client.create({ model: "p/small" }));
    await chooseModel(page, "LARGE q/");
    await expect.poll(() => session.view.model).toMatchObject({ provider: "q", id: "large" });
    await chooseModel(page, "tiny");
    await button(page, "Model: tiny").waitFor();
    await page.reload();
    await button(page, "Model: tiny").waitFor();
    await client.modelSetup.saveEndpoint({ id: "r", baseUrl: "http://127.0.0.1:1", models: [{ id: "new" }] });
    await command(page, "Choose a model");
    await expect
      .poll(() => modelOptions(page))
      .toEqual(["tiny q · current", "large q · recent", "small p", "large p", "new r"]);
    await button(page, "Set up models…").click();
    await entry(page, "r").waitFor();
  });
});
