/** The rules that place agents and jobs, on stand-ins for processes. */

import { expect, test, vi } from "vitest";
import { JobWorkers } from "../../../server/workers/job-workers.ts";
import { PendingPort } from "../../../server/workers/pending-port.ts";
import { PortActivity } from "../../../server/workers/port-activity.ts";
import { Processes } from "../../../server/workers/processes.ts";
import { SharedWorkers } from "../../../server/workers/shared-workers.ts";
import { ManualClock } from "../../support/clock.ts";

function fakeWorker() {
  const state = { role: "spare", isReady: true, responsive: true, age: 0, silentMs: 0, ports: new Map() };
  return { ...state, exited: Promise.withResolvers(), assign: vi.fn(), connect: vi.fn() };
}

test("a worker that cannot be started fails one request, and the next is served", () => {
  const start = vi.fn(fakeWorker).mockImplementationOnce(() => {
    throw new Error("ENOMEM");
  });
  const processes = new Processes(4, new ManualClock(), start);
  const [first, second] = [1, 2].map(() => ({ give: vi.fn(), fail: vi.fn() }));
  processes.request(first);
  processes.request(second);
  expect([first.fail, first.give, second.give].map(({ mock }) => mock.calls.length)).toEqual([1, 0, 1]);
});

test("jobs that hang hold up only their own project's, which then do without its extensions", async () => {
  const [started, shared] = [[], fakeWorker()];
  const take = () => started[started.push(fakeWorker()) - 1];
  const jobs = new JobWorkers({ take }, { choose: () => shared }, {});
  const place = (version, use) => jobs.place({ type: "job", extensions: { use } }, { version }, {}, new PendingPort());
  const hanging = Array.from({ length: 6 }, () => place("hangs", "models"));
  for (let count = 0; count < 4; count++) place("chat", "modelCall");
  place("healthy", "models");

  const versions = () => started.map(({ assign }) => assign.mock.calls[0][2].version);
  await expect.poll(() => versions().sort()).toEqual(["chat", "chat", "chat", "chat", "hangs", "healthy"]);
  started[versions().indexOf("hangs")].exited.resolve();
  await Promise.all(hanging);
  expect([started.length, shared.connect.mock.calls.length]).toEqual([6, 5]);
});

test.each([
  ["is started for the lasting load of several runs", { load: 0.9, runs: 2, ms: 3000 }, 2],
  ["is not started for a burst", { load: 1, runs: 2, ms: 2500 }, 1],
  ["is not started for the load of one run", { load: 1, runs: 1, ms: 3000 }, 1],
  ["is not started for runs that leave time to spare", { load: 0.5, runs: 3, ms: 3000 }, 1],
])("a second shared worker %s", (_, { load, runs, ms }, workers) => {
  const take = vi.fn(fakeWorker);
  const shared = new SharedWorkers({ take, hasRoom: true }, {}, console);
  const worker = shared.choose();
  shared.check(worker);
  for (let port = 0; port < 3; port++) worker.ports.set(port, { activity: { running: port < runs } });
  shared.check(Object.assign(worker, { load, age: ms }));
  shared.growIfCrowded();
  expect(take).toHaveBeenCalledTimes(workers);
});

test("the session whose tool blocks a shared worker moves out, and one that waits for approval stays", () => {
  const worker = fakeWorker();
  const shared = new SharedWorkers({ take: () => worker }, {}, console);
  shared.choose();
  const [editing, waiting] = ["edit", "write"].map((name, port) => {
    const control = { needsOwnWorker: vi.fn(), unloadIfIdle: vi.fn() };
    const activity = new PortActivity();
    activity.received({ type: "progress", event: { type: "toolStarted", name } });
    activity.received({ type: "request", name: "ask", id: 1 });
    worker.ports.set(port, { purpose: { type: "agent", control }, activity });
    return { ...control, activity };
  });
  editing.activity.sent({ type: "response", id: 1 });

  shared.check(worker);
  expect(editing.needsOwnWorker).not.toHaveBeenCalled();
  shared.check(Object.assign(worker, { silentMs: 2500, responsive: false }));
  shared.check(Object.assign(worker, { silentMs: 0, responsive: true }));
  expect([editing, waiting].map(({ needsOwnWorker }) => needsOwnWorker.mock.calls.length)).toEqual([1, 0]);
  expect(editing.unloadIfIdle).toHaveBeenCalled();
});
