/**
 * Plays a scenario on one side. Starting pi or a worker is slow, so a scenario holds many rows that do not interfere.
 *
 * A scenario has:
 * - `prepare(world)`, which writes files and returns the providers of models.json.
 * - `converse(world)`, which drives the agent. It may return more things for the rows to observe.
 * - `model`, if the agent is to start with `--model`.
 * - `settings` and `variables`, the rows for pi's documented names, and `others`, the rows for anything else.
 *
 * A row has:
 * - `value`, or a function that makes it from the world. A row for a variable that pi sets has none.
 * - `observe(seen)`, and the result that is `expected` of pi. That must be a result that pi gives only with the value.
 */

import { onTestFinished } from "vitest";
import { put } from "../support/files.ts";
import { startAnthropic } from "../support/services/anthropic.ts";
import { startHttpProxy } from "../support/services/http-proxy.ts";
import { startModel } from "../support/services/model.ts";
import { startResponses } from "../support/services/responses.ts";
import { comparable, comparableRequest, makeHome } from "./sides.ts";

export async function makeWorld(scenario) {
  const model = await startModel();
  onTestFinished(() => model.close());
  const world = {
    ...makeHome(),
    model,
    anthropic: await startAnthropic(),
    responses: await startResponses(),
    proxy: await startHttpProxy(model),
    otherProxy: await startHttpProxy(model),
  };
  put(world.agentDir, "models.json", { providers: await scenario.prepare(world) });

  const settings = {};
  for (const [name, value] of valuesOf(scenario.settings, world)) setPath(settings, name, value);
  put(world.agentDir, "settings.json", settings);
  Object.assign(world.env, scenario.env?.(world), Object.fromEntries(valuesOf(scenario.variables, world)));
  return world;
}

/** Returns what each row observes, and the requests of each step. */
export async function play(scenario, world, start) {
  const { rpc, stop } = await start(world, scenario.model);
  const models = [world.model, world.anthropic, world.responses];
  const steps = {};
  const requestsOfSteps = {};

  /** Keeps the requests and the records that `act` leads to. By default it sends the step's name as a prompt. */
  async function step(name, act = () => rpc.run(name)) {
    const counts = models.map(({ requests }) => requests.length);
    const from = rpc.records.length;
    await act();
    const requests = models.flatMap((model, index) => model.requests.slice(counts[index]));
    steps[name] = { requests, bodies: requests.map(({ body }) => body), records: rpc.records.slice(from) };
    requestsOfSteps[name] = requests.map((request) => comparableRequest(request, world));
  }
  const use = (provider, modelId) => rpc.ask("set_model", { provider, modelId });

  const state = await rpc.ask("get_state");
  const more = await scenario.converse({ ...world, rpc, state, step, use });
  await stop();

  const seen = { ...world, state, ...steps, ...more };
  const observed = rowsOf(scenario).map(([name, { observe }]) => [name, comparable(attempt(observe, seen), world)]);
  return { observed: Object.fromEntries(observed), requests: requestsOfSteps };
}

export function rowsOf({ settings, variables, others }) {
  return Object.entries({ ...settings, ...variables, ...others });
}

/** One row that finds nothing to look at must not hide the results of the others. */
function attempt(observe, seen) {
  try {
    return observe(seen);
  } catch (error) {
    return String(error);
  }
}

function valuesOf(rows, world) {
  return Object.entries(rows ?? {})
    .filter(([, { value }]) => value !== undefined)
    .map(([name, { value }]) => [name, typeof value === "function" ? value(world) : value]);
}

function setPath(settings, name, value) {
  const [first, ...rest] = name.split(".");
  if (rest.length === 0) {
    settings[first] = value;
    return;
  }
  settings[first] ??= {};
  setPath(settings[first], rest.join("."), value);
}
