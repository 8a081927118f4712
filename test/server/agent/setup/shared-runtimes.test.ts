import { expect, onTestFinished, test, vi } from "vitest";
import { OFFLINE } from "../../../../server/agent/patches/fewer-refreshes.ts";
import { demoProvider } from "../../../../server/agent/setup/demo.ts";
import { createRuntime, Models, nameOf } from "../../../../server/agent/setup/models.ts";
import { SharedRuntimes } from "../../../../server/agent/setup/shared-runtimes.ts";
import { put, putInPi } from "../../../support/files.ts";
import { startServer } from "../../../support/pier.ts";
import { startModel } from "../../../support/services/model.ts";
import { ask, lines } from "../../../support/views.ts";

function putModels(ids, baseUrl = "http://127.0.0.1:9") {
  const models = ids.map((id) => ({ id }));
  putInPi("models.json", { providers: { mine: { baseUrl, api: "openai-completions", apiKey: "k", models } } });
}

/** `made` has spies on each of pi's runtimes. `load` does to an agent's models what pi does as it loads. */
function startSharing() {
  const made = [];
  const runtimes = new SharedRuntimes(async () => {
    const runtime = await createRuntime(undefined);
    made.push({ refresh: vi.spyOn(runtime, "refresh"), dispose: vi.spyOn(runtime, "dispose") });
    return runtime;
  });
  const load = async (...providers) => {
    const models = Models.sharing(runtimes);
    onTestFinished(() => models.dispose());
    for (const provider of providers) models.runtime.registerNativeProvider(provider);
    await models.runtime.refresh(OFFLINE);
    return models;
  };
  return { made, load };
}

const namesIn = async (models) => (await models.available()).map(nameOf);

test("agents that load together have one runtime and one refresh, and the last to end disposes of it", async () => {
  putModels(["a"]);
  const { made, load } = startSharing();
  const [first, second] = await Promise.all([load(), load()]);
  expect(made).toHaveLength(1);
  expect(made[0].refresh).toHaveBeenCalledOnce();

  await first.dispose();
  await first.dispose();
  expect([made[0].dispose.mock.calls, await namesIn(second)]).toEqual([[], ["mine/a"]]);
  await second.dispose();
  expect(made[0].dispose).toHaveBeenCalledOnce();
  expect([await namesIn(await load()), made.length]).toEqual([["mine/a"], 2]);
});

test("a new login is seen at once, and other changes after a few seconds", async () => {
  const { made, load } = startSharing();
  await load();
  putInPi("auth.json", { openai: { type: "api_key", key: "made-up" } });
  expect((await load()).runtime.hasConfiguredAuth("openai")).toBe(true);

  const later = vi.spyOn(performance, "now").mockReturnValue(performance.now() + 5000);
  onTestFinished(() => later.mockRestore());
  await load();
  expect(made.map(({ refresh }) => refresh.mock.calls.length)).toEqual([3]);
});

test("agents on the demo that ask at the same moment all see a new login", async () => {
  const { load } = startSharing();
  const agents = await Promise.all([load(), load(), load()]);
  expect(await Promise.all(agents.map(namesIn))).toEqual(Array(3).fill(["demo/demo"]));
  putInPi("auth.json", { openai: { type: "api_key", key: "made-up" } });
  const lists = await Promise.all(agents.map((models) => models.available()));
  expect(lists.map(([{ provider }]) => provider)).toEqual(["openai", "openai", "openai"]);
});

test("a changed or broken models.json reaches only the agents that read it", async () => {
  putModels(["a", "gone"]);
  const { load } = startSharing();
  const [early, late] = [await load(), await load()];
  const gone = late.runtime.getModel("mine", "gone");

  putInPi("models.json", "{ half saved");
  await early.reread();
  expect([await namesIn(early), await namesIn(late)]).toEqual([["demo/demo"], ["mine/a", "mine/gone"]]);

  putModels(["a", "b"]);
  await early.reread();
  expect([await namesIn(early), await namesIn(late)]).toEqual([
    ["mine/a", "mine/b"],
    ["mine/a", "mine/gone"],
  ]);
  expect([await late.rereadIfChanged(), late.wasRemoved(gone)]).toEqual([true, true]);
});

test("a slow refresh of the catalogues does not take an agent back to the file that it began with", async () => {
  putModels(["a"]);
  const { made, load } = startSharing();
  const models = await load();
  const network = Promise.withResolvers();
  made[0].refresh.mockReturnValueOnce(network.promise);
  const fetching = models.refreshCatalogues();

  putModels(["a", "b"]);
  await models.reread();
  network.resolve({ aborted: false, errors: new Map() });
  expect([await fetching, await namesIn(models)]).toEqual([true, ["mine/a", "mine/b"]]);
});

test("a provider is there only for the agents that registered it, and stays when they read a new file", async () => {
  putModels(["a"]);
  const { load } = startSharing();
  const [having, lacking] = [await load(demoProvider()), await load()];
  putModels(["a", "b"]);
  await Promise.all([having.reread(), lacking.reread()]);
  expect([having, lacking].map(({ runtime }) => runtime.getProvider("demo")?.id)).toEqual(["demo", undefined]);
});

test("sessions in a shared worker each move from the demo to a real model, and outlast one another", async () => {
  const host = await startServer({ workers: true });
  put(host.workspace, "here.txt", "");
  const client = await host.connect();
  const [first, second] = [await client.create(), await client.create()];
  await Promise.all([ask(first, "Hello"), ask(second, "Hello")]);
  expect([lines(first)[2], lines(second)[2]]).toEqual(["tool: here.txt", "tool: here.txt"]);

  const model = await startModel();
  onTestFinished(() => model.close());
  putModels(["a"], model.url);
  await ask(first, "One");
  expect(lines(first).slice(-3)).toEqual(["notice: model_changed", "user: One", "assistant: echo: One"]);
  await ask(second, "Two");
  await client.delete(first.id);
  await ask(second, "Three");
  expect(lines(second).at(-1)).toBe("assistant: echo: Three");
});
