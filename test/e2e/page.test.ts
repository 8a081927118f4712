import { once } from "node:events";
import { readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { build } from "vite";
import { expect, onTestFinished, test } from "vitest";
import { spawnServer } from "../support/command.ts";
import { put, ROOT, temporaryDirectory } from "../support/files.ts";
import { scriptModel, startServer } from "../support/pier.ts";
import { bash, gate, say } from "../support/services/model.ts";
import { startProxy } from "../support/services/proxy.ts";
import { describeInBrowser, newProfile, openTab, send, shows, transcript } from "../support/web/browser.ts";

describeInBrowser("in Chromium", () => {
  test("two tabs watch one agent, either prompts, one drops out and catches up, and all outlasts a restart", async () => {
    const model = await scriptModel();
    const host = await spawnServer();
    const proxy = await startProxy(host);
    const hold = gate();
    model.reply(say("Looking"), hold, say(" around."), bash("echo $((6 * 7))"));
    model.reply(say("Found it."));

    const first = await openTab(host.link);
    await send(first, "What is here?");
    await shows(first, "Looking");
    const second = await openTab(host.link.replace(host.url, proxy.url));
    for (const tab of [first, second]) await shows(tab, "Looking");
    expect(first.url()).not.toContain(host.token);

    proxy.goOffline();
    await second.getByText("Reconnecting").first().waitFor();
    hold.open();
    await shows(first, "Found it.");
    proxy.heal();
    await shows(second, "Found it.");

    await send(second, "From the second tab");
    await shows(first, "echo: From the second tab");
    await expect.poll(() => first.title()).not.toContain("Running");
    await host.stop();
    await host.start();
    await send(first, "After the restart");
    for (const tab of [first, second]) await shows(tab, "echo: After the restart");

    await expect.poll(() => first.title()).not.toContain("Running");
    const text = await transcript(first).textContent();
    expect(text).toMatch(/What is here\?.*1 tool call.*Found it\./s);
    await expect.poll(() => transcript(second).textContent()).toBe(text);
    expect(model.requests).toHaveLength(4);
  });

  test("Stop ends the run", async () => {
    const model = await scriptModel();
    const { url, token } = await startServer();
    model.reply(say("Endless"), gate());
    const page = await openTab(`${url}/#token=${token}`);
    await send(page, "Go");
    await shows(page, "Endless");
    await page.getByRole("button", { name: "Stop" }).click();
    await expect.poll(() => transcript(page).textContent()).toContain("stopped the run");
  });

  test("pi-pier/client, bundled into a page on another origin, runs a prompt and tells a bad token", async () => {
    await scriptModel();
    const origin = await serveOwnApp();
    const { url, token } = await startServer({ allowOrigins: [origin] });
    const page = await openTab(origin, await newProfile({ expected: /401/ }));

    const ask = (options) => page.evaluate((given) => globalThis.ask(given), options);
    expect(await ask({ url, token })).toBe("echo: From afar");
    expect(await ask({ url, token: "wrong" })).toBe("unauthorized");
  });
});

const OWN_APP = `
  import { connect } from "pi-pier/client";
  globalThis.ask = async (options) => {
    try {
      const session = await (await connect(options)).create();
      await session.prompt("From afar");
      await session.settled();
      return session.view.items.at(-1).content[0].text;
    } catch (error) {
      return error.code;
    }
  };`;

/** Bundles and serves a user's app, under a policy that forbids eval. Returns its origin. */
async function serveOwnApp() {
  const root = temporaryDirectory();
  symlinkSync(ROOT, join(dirname(put(root, "node_modules/.keep", "")), "pi-pier"));
  const lib = { entry: put(root, "app.js", OWN_APP), formats: ["iife"], name: "app", fileName: () => "app.js" };
  await build({ root, configFile: false, logLevel: "error", build: { lib } });

  const server = createServer((request, response) => {
    const isScript = request.url === "/app.js";
    response.setHeader("content-security-policy", "script-src 'self'");
    response.setHeader("content-type", isScript ? "text/javascript; charset=utf-8" : "text/html");
    response.end(isScript ? readFileSync(join(root, "dist/app.js")) : '<script src="/app.js"></script>');
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}
