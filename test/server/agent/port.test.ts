/** The contract of the agent port, which pi's agent and the simulation's must both keep. The test plays the server. */

import { describe, expect, onTestFinished, test } from "vitest";
import { inProcess } from "../../../server/agent/in-process.ts";
import { systemClock } from "../../../server/common/clock.ts";
import { toPacks } from "../../../server/common/packs/pack.ts";
import { Endpoint } from "../../../server/common/port/endpoint.ts";
import { isEnvelope } from "../../../server/common/port/envelopes.ts";
import { FromAgent, SERVER_REQUESTS } from "../../../server/common/port/from-agent.ts";
import { AGENT_REQUESTS } from "../../../server/common/port/to-agent.ts";
import { checked } from "../../../server/common/validate.ts";
import { temporaryDirectory } from "../../support/files.ts";
import { scriptModel } from "../../support/pier.ts";
import { atADistance } from "../../support/port.ts";
import { seeded } from "../../support/random.ts";
import { bash, say } from "../../support/services/model.ts";
import { scriptedAgents } from "../../support/simulation/agent.ts";
import { textOf } from "../../support/views.ts";

const LOG = { warn() {}, error() {} };
const ANN = { name: "Ann", role: "driver" };
const POLICY = { approvals: "off", allowedTools: [], capped: false, listened: false, gatherMs: 0 };

const AGENTS = {
  async "pi's agent"() {
    const model = await scriptModel();
    model.reply(say("Looking."), bash("echo hello"));
    const agents = await inProcess({
      endpoint: { baseUrl: model.url, model: "scripted", authHeader: "authorization" },
      pi: {},
      log: LOG,
    });
    return agents.connect;
  },
  async "the simulation's agent"() {
    const { now, after } = systemClock(LOG);
    const world = { random: seeded(1), scripts: new Map(), toolRuns: [], shellRuns: [] };
    return scriptedAgents(world, { now, after: (_ms, action) => after(0, action) });
  },
};

/** Opens an agent on a new session. `handlers` replace the server's usual answers. */
async function openAgent(makeConnect, handlers = {}, policy = {}) {
  const connect = atADistance(await makeConnect());
  /** In order: each kind of progress, each request, and each commit at the moment when it is acknowledged. */
  const log = [];
  const commits = [];
  const drafted = [];
  const usual = {
    writeEntries: ({ entries }) => void drafted.push(...toPacks(entries)),
    readPacks: () => (drafted.length > 0 ? drafted.splice(0).map(({ data }) => data) : null),
    runStarted: () => void log.push("runStarted"),
    checkDirectory: () => {},
    takePrompt: () => null,
    ...handlers,
    async commit(commit) {
      // Slow enough for an agent that did not wait to get ahead.
      await agent.request("status", {});
      await handlers.commit?.(commit);
      commits.push(commit);
      for (const { item } of commit.change.entries ?? []) if (item) log.push(`stored ${item.kind}`);
    },
  };

  const dial = (purpose) => {
    const send = (message) => port.send(message);
    const toError = ({ message }) => new Error(message);
    const endpoint = new Endpoint({ send, own: AGENT_REQUESTS, theirs: SERVER_REQUESTS, handlers: usual, toError });
    const port = connect(purpose, {
      receive(message) {
        checked(FromAgent, message, "message");
        if (isEnvelope(message)) endpoint.receive(message);
        else if (message.type === "progress" && log.at(-1) !== message.event.type) log.push(message.event.type);
      },
    });
    onTestFinished(() => port.close());
    return { send, request: endpoint.request.bind(endpoint) };
  };

  const { session, facts } = await dial({ type: "job" }).request("draft", {
    options: { cwd: temporaryDirectory() },
    output: 1,
  });
  const agent = dial({ type: "agent", session: session.id });
  const opening = {
    session,
    facts,
    trusted: null,
    tuning: {},
    entries: 1,
    chat: false,
    policy: { ...POLICY, ...policy },
  };
  await agent.request("open", opening);

  const all = (field) => commits.flatMap(({ change }) => change[field] ?? []);
  return {
    ...agent,
    log,
    commits,
    all,
    items: () => all("entries").flatMap(({ item }) => item ?? []),
    kinds: () => all("entries").flatMap(({ item }) => item?.kind ?? []),
    prompt: (stop) => agent.request("run", { work: { type: "prompt", prompt: promptOf("p1") } }, stop),
  };
}

const promptOf = (id) => ({ id, text: `Text of ${id}`, images: [], by: ANN });
const shellOf = (command) => ({ type: "startShell", id: "s1", shell: { command, exclude: false, by: ANN } });

describe.for(Object.keys(AGENTS))("%s", (name) => {
  const open = (...options) => openAgent(AGENTS[name], ...options);

  test("stores each step before it takes the next, in numbered commits", async () => {
    const agent = await open();
    await agent.prompt();

    expect(agent.log.filter((step) => !["replyGrew", "toolOutput"].includes(step))).toEqual([
      ...["runStarted", "stored user", "replyStarted", "stored assistant"],
      ...["toolStarted", "stored tool", "replyStarted", "stored assistant"],
    ]);
    expect(agent.commits.map(({ number }) => number)).toEqual(agent.commits.map((_, index) => index + 1));
    expect(agent.commits.findLast(({ change }) => change.state).change.state.head).toBe(agent.items().at(-1).id);
  });

  test("takes a prompt off the queue, and opens and closes a call, in the commits that hold their entries", async () => {
    const agent = await open();
    await agent.prompt();

    const changeWith = (kind) =>
      agent.commits.find(({ change }) => change.entries?.some(({ item }) => item?.kind === kind)).change;
    const [call] = changeWith("assistant").openCalls;
    expect(changeWith("user").dequeue).toEqual(["p1"]);
    expect(changeWith("tool").closeCalls).toEqual([call.id]);
    expect(agent.items().slice(0, 3)).toMatchObject([{ replaces: "p1", by: ANN }, {}, { replaces: call.id }]);
  });

  test("asks for a steer after a turn's tools, and delivers it before the next reply", async () => {
    const waiting = [promptOf("p2")];
    const agent = await open({ takePrompt: ({ mode }) => (mode === "steer" && waiting.shift()) || null });
    await agent.prompt();

    expect(agent.kinds()).toEqual(["user", "assistant", "tool", "user", "assistant"]);
    expect(agent.all("dequeue")).toEqual(["p1", "p2"]);
  });

  test("goes no further once a commit is refused", async () => {
    let refusing = false;
    const agent = await open({
      commit({ change }) {
        refusing ||= change.openCalls?.length > 0;
        if (refusing) throw new Error("The disk is full.");
      },
    });
    await expect(agent.prompt()).rejects.toThrow("The disk is full.");
    expect(agent.log).not.toContain("toolStarted");
  });

  test.for([
    ["allow", false],
    ["deny", true],
  ])("asks before a call when its policy says so, and heeds %s", async ([decision, failed]) => {
    const questions = [];
    const agent = await open({ ask: ({ question }) => questions.push(question) && { decision } });
    agent.send({ type: "policy", policy: { ...POLICY, approvals: "ask" } });
    await agent.prompt();

    const result = agent.items().find(({ kind }) => kind === "tool");
    expect(questions).toMatchObject([{ kind: "approval", title: "bash", callId: result.callId }]);
    expect(result.failed).toBe(failed);
  });

  test("when stopped, takes its question back and gives the call a result before it answers", async () => {
    const stop = new AbortController();
    const ask = (_, withdrawn) =>
      new Promise((resolve) => {
        withdrawn.addEventListener("abort", () => resolve({ cancelled: true }));
        stop.abort();
      });
    const agent = await open({ ask }, { approvals: "ask" });
    await agent.prompt(stop.signal);

    expect(agent.items().find(({ kind }) => kind === "tool").failed).toBe(true);
    expect(agent.all("closeCalls")).toEqual(agent.all("openCalls").map(({ id }) => id));
    expect(await agent.request("status", {})).toMatchObject({ idle: true });
  });

  test("does not call the model again once its policy says that the cap is reached", async () => {
    const agent = await open({
      commit({ change }) {
        if (change.openCalls?.length) agent.send({ type: "policy", policy: { ...POLICY, capped: true } });
      },
    });
    await agent.prompt();
    expect(agent.kinds()).toEqual(["user", "assistant", "tool"]);
  });

  test("puts the entries that the server asks for in the commit that has the request's tag", async () => {
    const agent = await open();
    const entries = [
      { type: "notice", code: "allowed", text: "Ann allowed it.", by: ANN },
      { type: "name", name: "Named" },
    ];
    await Promise.all([agent.prompt(), agent.request("append", { entries, tag: 7 })]);

    const tagged = agent.commits.filter(({ tag }) => tag !== undefined);
    expect(tagged).toMatchObject([{ tag: 7, change: { state: { name: "Named" } } }]);
    expect(tagged[0].change.entries.flatMap(({ item }) => (item?.kind === "notice" ? textOf(item) : []))).toEqual([
      "Ann allowed it.",
    ]);
  });

  test("closes a shell command's call with its entry", async () => {
    const agent = await open();
    agent.send(shellOf("echo hello"));
    await expect.poll(() => agent.all("closeCalls")).toEqual(["s1"]);
    expect(agent.items()).toMatchObject([{ kind: "shell", replaces: "s1", by: ANN, stopped: false }]);
  });

  test.for(["abortShell", "close"])(
    "has stored a running command's result by the time it answers %s",
    async (request) => {
      const agent = await open();
      agent.send(shellOf("sleep 60"));
      await agent.request(request, {});
      expect(agent.items()).toMatchObject([{ kind: "shell", replaces: "s1", stopped: true }]);
    },
  );

  test("keeps the entry of a command that ends during a run from between a call and its result", async () => {
    const ask = async () => {
      agent.send(shellOf("echo hello"));
      await expect.poll(() => agent.all("openCalls").find(({ shell }) => shell)?.result).toContain("bashExecution");
      return { decision: "allow" };
    };
    const agent = await open({ ask }, { approvals: "ask" });
    await agent.prompt();
    expect(agent.kinds()).toEqual(["user", "assistant", "tool", "assistant", "shell"]);
  });

  test("ends a chore with its outcome committed", async () => {
    const agent = await open();
    await agent.prompt();
    const result = agent.items().find(({ kind }) => kind === "tool");
    await agent.request("run", { work: { type: "navigate", item: result.id, tip: false, summarize: false } });
    expect(agent.commits.findLast(({ change }) => change.state).change.state.head).toBe(result.id);

    await agent.request("run", { work: { type: "compact" } });
    // pi finds too little to compact here, and says so.
    expect(agent.items().at(-1)).toMatchObject({ kind: expect.stringMatching(/summary|notice/), parent: result.id });
  });
});

test("an endpoint refuses more requests at once than its limit, and an id that is in use", () => {
  const handlers = { commit: () => new Promise(() => {}) };
  const endpoint = new Endpoint({ send() {}, own: {}, theirs: SERVER_REQUESTS, handlers, mostUnderWay: 2 });
  const ask = (id) => endpoint.receive({ type: "request", id, name: "commit", params: { number: id, change: {} } });
  ask(1);
  expect(() => ask(1)).toThrow(/under way already/);
  ask(2);
  expect(() => ask(3)).toThrow(/More than 2 requests/);
});
