import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { installExtension, put, putInPi } from "../support/files.ts";
import { scriptModel, startServer } from "../support/pier.ts";
import { gate } from "../support/services/model.ts";
import { until } from "../support/views.ts";
import {
  axeFindings,
  button,
  chooseModel,
  describeInBrowser,
  dialog,
  modelOptions,
  openTab,
  queueRows,
  send,
  shows,
  startPage,
  transcript,
} from "../support/web/browser.ts";

const activity = (page, text) => page.locator(".activity").getByText(text).waitFor();

describeInBrowser("an agent's set-up and its worker", () => {
  test("an extension that does not load is shown, and a prompt runs without it only after a yes", async () => {
    const broken = installExtension(`throw new Error("No <b>guard</b> today");`, "guard");
    const model = await scriptModel();
    const host = await startServer();
    const page = await openTab(`${host.url}/#token=${host.token}`);
    const question = page.getByRole("region", { name: "Send the prompt without it?" });
    const errors = page.getByRole("list", { name: "Extension errors" });

    await send(page, "First");
    await question.waitFor();
    expect(await errors.textContent()).toMatch(/guard\.js: .*No <b>guard<\/b> today/);
    expect(await axeFindings(page)).toEqual([]);
    await button(question, "No").click();
    await button(page, "Resume").waitFor();
    expect(await queueRows(page).textContent()).toContain("First");
    expect(model.requests).toEqual([]);
    await button(page, "Resume").click();
    await button(question, "Yes").click();
    await shows(page, "echo: First");

    await button(page, "Reload").click();
    await page.locator(".toast").getByText(`An extension did not load: ${broken}`).waitFor();
    await transcript(page).getByText("First", { exact: true }).hover();
    await button(page, "Edit and resend").click();
    await dialog(page).getByRole("textbox").fill("Second");
    await button(page, "Resend").click();
    await button(question, "Yes").click();
    await shows(page, "echo: Second");

    const client = await host.connect();
    const viewer = await client.share((await client.list()).sessions[0].id, { role: "viewer" });
    const guest = await openTab(viewer.url);
    await guest.getByRole("list", { name: "Extension errors" }).waitFor();
    expect(await button(guest, "Reload").count()).toBe(0);

    rmSync(broken);
    await button(page, "Reload").click();
    await page.getByText("Reloaded.").waitFor();
    expect(await errors.count()).toBe(0);
  });

  test("a run that waits for a worker says so and can be stopped, and a worker's end is explained", async () => {
    const hold = join(process.env.HOME, "hold");
    putInPi(
      "extensions/slow.js",
      `import { existsSync, writeSync } from "node:fs";
      export default async function (pi) {
        while (existsSync(${JSON.stringify(hold)})) await new Promise((resolve) => setTimeout(resolve, 20));
        pi.on("input", ({ text }) => {
          if (text !== "Die") return;
          writeSync(2, "one\\n\\n  two\\n");
          process.exit(3);
        });
      }`,
    );
    const { model, client, session, page } = await startPage({ server: { workers: true, maxWorkers: 2 } });
    const other = await client.create();
    const busy = gate();
    model.reply(busy);
    await other.prompt("Hold the worker");
    await busy.reached;

    await send(page, "Wait");
    await activity(page, "Waiting, since every worker is busy");
    await button(page, "Stop").click();
    await until(session, ({ run, paused, starting }) => !run && paused === "aborted" && !starting);
    await button(page, "Remove from the queue").click();
    await other.abort();

    put(process.env.HOME, "hold", "");
    const reloading = session.reload();
    await activity(page, "Starting the agent");
    expect(session.view.run).toBe(null);
    rmSync(hold);
    await reloading;

    await send(page, "Die");
    const failure = transcript(page).getByRole("article", { name: "The agent failed" });
    await failure.getByText("exited with code 3").waitFor();
    expect(await failure.locator("pre").innerText()).toMatch(/^one\n\n {2}two\n/);
  });

  test("the model picker follows enabledModels, and has the project's own models", async () => {
    const { url } = await scriptModel();
    const provider = (...ids) => ({
      ...{ baseUrl: url, api: "openai-completions", apiKey: "k" },
      models: ids.map((id) => ({
        id,
        name: id,
        input: ["text"],
        cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
      })),
    });
    delete process.env.OPENAI_COMPATIBLE_BASE_URL;
    delete process.env.OPENAI_COMPATIBLE_MODEL;
    putInPi("models.json", { providers: { p: provider("a", "b", "c") } });
    putInPi("settings.json", { enabledModels: ["p/c"] });
    const host = await startServer({ approve: true });
    const own = `export default (pi) => pi.registerProvider("own", ${JSON.stringify(provider("mine"))});`;
    put(host.workspace, ".pi/extensions/own.js", own);
    const page = await openTab(`${host.url}/#token=${host.token}`);
    const outside = ["a p · not enabled in pi", "b p · not enabled in pi"];
    await button(page, "Model: Default model").click();
    await expect.poll(() => modelOptions(page)).toEqual(["Default model", "c p", ...outside]);
    await page.keyboard.press("Escape");

    await send(page, "Hello");
    await shows(page, "echo: Hello");
    await button(page, "Model: c").waitFor();
    await chooseModel(page, "own/mine");
    await button(page, "Model: mine").click();
    await expect.poll(() => modelOptions(page)).toEqual(["mine own · current · not enabled in pi", "c p", ...outside]);
  });
});
