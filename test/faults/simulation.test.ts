import { expect, test, vi } from "vitest";
import { connect } from "../../client/index.ts";
import { openSqlite } from "../../server/store/sqlite/open.ts";
import { seeded } from "../support/random.ts";
import { socketClass } from "../support/simulation/network.ts";
import { AGENT_DIED, ServerProcess } from "../support/simulation/process.ts";
import { LONG_TIMEOUT, report, SOAKING, seeds } from "../support/soak.ts";
import { loadAll, textOf } from "../support/views.ts";

const STEPS = 160;
const CLIENTS = 3;

const REFUSALS = ["busy", "not_found", "already_answered"];

const FAULTS = [
  ...["progress", "snapshots"].flatMap((what) => ["dropped", "repeated", "reordered"].map((how) => `${what} ${how}`)),
  ...[
    "cuts",
    "silent losses",
    "stalls",
    "viewers left behind",
    "crashes",
    "interruptions",
    "unknown outcomes",
    "aborts",
    "agents killed",
    "shell commands",
    "compactions",
    "calls allowed",
    "calls denied",
  ],
];

test("P1 to P5: real sessions and real clients, under every fault at once", { timeout: LONG_TIMEOUT }, async () => {
  const totals = { runs: 0 };
  const missing = () => FAULTS.filter((fault) => !totals[fault]);
  const chosen = seeds(4, 150);
  for (const seed of chosen) {
    const count = (name, amount = 1) => {
      totals[name] = (totals[name] ?? 0) + amount;
    };
    await simulate(seed, count).catch((cause) => {
      throw new Error(`Repeat this with PIER_TEST_SEED=${seed}`, { cause });
    });
    totals.runs++;
    if (!SOAKING && missing().length === 0) break;
  }
  report("simulation", totals);
  if (chosen.length > 1) expect(missing()).toEqual([]);
});

async function simulate(seed, count) {
  const random = seeded(seed);
  const world = {
    random,
    count,
    scripts: new Map(),
    toolRuns: [],
    shellRuns: [],
    errors: [],
    sockets: new Set(),
    calm: true,
  };
  const store = await openSqlite(":memory:");
  vi.useFakeTimers({ now: 0, toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval", "Date"] });
  const jitter = Math.random;
  Math.random = random;
  vi.stubGlobal("fetch", () => Promise.reject(new Error("no route")));
  try {
    await play(world, store);
  } finally {
    Math.random = jitter;
    vi.unstubAllGlobals();
    vi.useRealTimers();
    await store.close();
  }
}

/** Runs the clock until `work` is done. */
async function finish(work) {
  let done = false;
  const watched = work.finally(() => {
    done = true;
  });
  watched.catch(() => {});
  const deadline = Date.now() + 3_600_000;
  while (!done && Date.now() < deadline) await vi.advanceTimersByTimeAsync(500);
  expect(done, "it never came to rest").toBe(true);
  return watched;
}

async function play(world, store) {
  const { random, count } = world;
  const boot = async () => {
    const server = new ServerProcess(world, store);
    world.server = server;
    await server.sessions.recover();
    server.ready = true;
    if (random.chance(0.5)) await server.sessions.autoResume.start(60_000);
  };
  await finish(boot());

  const options = { url: "http://simulated", token: "t", WebSocket: socketClass(world) };
  const clients = await finish(Promise.all(Array.from({ length: CLIENTS }, () => connect(options))));
  const { id } = await finish(clients[0].create());
  const sessions = await finish(Promise.all(clients.map((client) => client.attach(id))));
  const shown = new Set();
  for (const session of sessions) session.subscribe(() => inspect(session.view, world, shown));

  const sent = sessions.map(() => []);
  const commands = [];
  const prompt = () => {
    const who = random.below(CLIENTS);
    const mode = random.pick(["followUp", "followUp", "steer"]);
    const text = `${mode} ${who} ${sent[who].length}`;
    sent[who].push(text);
    attempt(sessions[who][mode](text), () => sent[who].splice(sent[who].indexOf(text), 1));
  };
  /** A command may be refused for what has happened meanwhile. It must then have had no effect. */
  const attempt = (command, refused = () => {}) => {
    const isFair = ({ code, message }) => REFUSALS.includes(code) || message === AGENT_DIED.message;
    commands.push(command.catch((error) => (isFair(error) ? refused() : world.errors.push(error))));
  };
  const shells = new Set();
  const shell = () => {
    const command = `echo ${commands.length}`;
    shells.add(command);
    attempt(random.pick(sessions).shell(command), () => shells.delete(command));
  };
  const chore = () => {
    const session = random.pick(sessions);
    const { head } = session.view;
    attempt(head && random.chance(0.3) ? session.navigate(head, { tip: true }) : session.compact());
  };
  const setApprovals = () => attempt(sessions[0].setApprovals(random.pick(["ask", "ask", "off"])));
  const answer = () => {
    const session = random.pick(sessions);
    const [dialog] = session.view.dialogs;
    if (dialog) attempt(session.answer(dialog.id, { decision: random.pick(["allow", "deny"]) }));
  };
  const killAgent = () => {
    if (!world.server.alive || !world.server.killAgent) return;
    world.server.killAgent();
    count("agents killed");
  };
  const onSocket = (name, harm) => () => {
    if (world.sockets.size === 0) return;
    harm(random.pick([...world.sockets]));
    count(name);
  };
  const crash = () => {
    world.server.kill();
    if (random.chance(0.7)) for (const socket of world.sockets) socket.cut();
    count("crashes");
    void boot();
  };
  const abort = () => attempt(random.pick(sessions).abort());
  const resume = () => attempt(random.pick(sessions).resume());
  const actions = [
    ...Array(6).fill(prompt),
    ...[abort, resume, crash, killAgent, shell, chore, setApprovals, answer, answer, answer],
    onSocket("cuts", (socket) => socket.cut()),
    onSocket("cuts", (socket) => socket.cut()),
    onSocket("silent losses", (socket) => random.chance(0.3) && socket.swallow()),
    onSocket("stalls", (socket) => socket.stall(random.below(11_000))),
  ];

  world.calm = false;
  for (let step = 0; step < STEPS; step++) {
    random.pick(actions)();
    await vi.advanceTimersByTimeAsync(random.below(random.pick([10, 100, 3000])));
  }
  world.calm = true;
  await finish(sessions[0].setApprovals("off"));
  await finish(Promise.all(commands));
  await finish(sessions[0].resume().then(() => sessions[0].settled()));
  // Long enough for a client whose socket died silently to notice and come back.
  await vi.advanceTimersByTimeAsync(30_000);
  await finish(Promise.all(sessions.map((session) => loadAll(session).then(() => session.settled()))));

  verify(sessions, sent, shown, world);
  verifyShells(sessions[0].view, shells, world);
  for (const client of clients) client.close();
}

/** Holds at all times, for every client. */
function inspect(view, world, shown) {
  for (const item of view.live) {
    const script = world.scripts.get(item.id) ?? "";
    const fits = item.kind !== "assistant" ? script.includes(textOf(item)) : script.startsWith(textOf(item));
    if (!fits) world.errors.push(new Error(`the live text of a ${item.kind} strayed from its script`));
  }
  for (const item of view.items.slice(-5)) shown.add(item.id);
}

function verify(sessions, sent, shown, { errors, scripts, toolRuns, count }) {
  const { view } = sessions[0];
  expect(errors).toEqual([]);
  expect(view).toMatchObject({ phase: "idle", queue: [], live: [], gaps: [], confirmed: true });
  for (const other of sessions.slice(1)) expect(other.view).toEqual(view);

  const ofKind = (kind) => view.items.filter((item) => item.kind === kind);
  const prompts = ofKind("user").map(textOf);
  expect(prompts.toSorted(), "each prompt ran once").toEqual(sent.flat().sort());
  for (const own of sent.map((texts) => texts.filter((text) => text.startsWith("followUp")))) {
    expect(
      prompts.filter((text) => own.includes(text)),
      "one client's prompts keep their order",
    ).toEqual(own);
  }

  const kept = new Set(view.items.map((item) => item.id));
  expect(
    [...shown].filter((id) => !kept.has(id)),
    "nothing that was shown is lost",
  ).toEqual([]);
  const calls = ofKind("assistant").flatMap((item) => item.content.flatMap((block) => block.callId ?? []));
  expect(
    ofKind("tool").map((item) => item.callId),
    "each call has one result",
  ).toEqual(calls);
  expect(
    calls.filter((call) => toolRuns.includes(call)),
    "each call that ran was stored, and ran once",
  ).toEqual(toolRuns);
  for (const reply of ofKind("assistant").filter((item) => item.stopReason !== "aborted")) {
    expect(textOf(reply)).toBe(scripts.get(reply.replaces));
  }

  count("prompts", prompts.length);
  count("aborts", ofKind("assistant").filter((item) => item.stopReason === "aborted").length);
  count("interruptions", ofKind("notice").filter((item) => item.code === "interrupted").length);
  const failures = ofKind("tool").filter((item) => item.failed);
  const denied = failures.filter((item) => textOf(item) === "Not approved.").map((item) => item.callId);
  expect(
    toolRuns.filter((call) => denied.includes(call)),
    "no call ran that was not approved",
  ).toEqual([]);
  count("unknown outcomes", failures.length - denied.length);
  count("calls allowed", ofKind("notice").filter((item) => item.code === "allowed").length);
  count("calls denied", ofKind("notice").filter((item) => item.code === "denied").length);
  count("compactions", ofKind("summary").length);
}

function verifyShells({ items }, accepted, { shellRuns, count }) {
  const recorded = items.filter((item) => item.kind === "shell").map((item) => item.content[0].text);
  expect(recorded.toSorted(), "each command that was accepted has one result").toEqual([...accepted].sort());
  expect(
    recorded.filter((command) => shellRuns.includes(command)),
    "none ran twice, or unrecorded",
  ).toEqual(shellRuns);
  count("shell commands", shellRuns.length);
}
