import { expect, test } from "vitest";
import { AT_REST } from "../../../../server/common/state.ts";
import { runStateOf } from "../../../../server/session/run/states.ts";
import { changeAfter, closingNotices } from "../../../../server/session/run/transitions.ts";

const ASKED = { id: "asked", kind: "user" };
const ANSWERED = { id: "answered", kind: "assistant", stopReason: "stop" };
const FAILED = { id: "failed", kind: "assistant", stopReason: "error" };
const RESULT = { id: "result", kind: "tool" };

const NEXT = [{ id: "next", mode: "followUp" }];
const STEERS = [
  { id: "next", mode: "steer" },
  { id: "later", mode: "steer" },
];
const CAP = new Error("The cap is reached.");
const COMPACT = { type: "compact" };
const NAVIGATE = { type: "navigate" };

const runsNext = { run: { id: expect.any(String), task: { type: "prompt", id: "next" } }, resumes: 0 };
const idle = { run: null, resumes: 0 };
const paused = (why, midTurn) => ({ run: null, paused: why, interruption: { midTurn, at: 5, run: null } });

/** How a run ended, and then the state and the notices that follow. Unless it says otherwise, the model answered. */
const ENDINGS = [
  ["with nothing waiting", {}, idle, []],
  ["with a prompt waiting", { queue: NEXT }, runsNext, []],
  ["stopped by somebody", { queue: NEXT, paused: "aborted", stoppedBy: { name: "Ann" } }, idle, ["aborted"]],
  ["before it could begin", { queue: NEXT, failure: "No model." }, { run: null, paused: "failed" }, ["run_failed"]],
  ["in a model error, with nothing waiting", { last: FAILED }, idle, []],
  ["in a model error, with a prompt waiting", { last: FAILED, queue: NEXT }, { ...idle, paused: "failed" }, []],
  ["in a model error, under a policy of not pausing", { last: FAILED, queue: NEXT, pauses: false }, runsNext, []],
  ["after an earlier run's model error", { last: FAILED, before: FAILED, queue: NEXT }, runsNext, []],
  ["at the cap, with nothing left to do", { cap: CAP }, idle, ["spending_cap"]],
  ["at the cap, in the middle of a turn", { cap: CAP, last: RESULT }, paused("capped", true), ["spending_cap"]],
  ["at the cap, with a prompt waiting", { cap: CAP, queue: NEXT }, paused("capped", false), ["spending_cap"]],
  ["as its directory went", { directoryProblem: "Gone.", last: RESULT }, paused("failed", true), ["bad_directory"]],
  ["as a compaction, with a prompt waiting", { task: COMPACT, last: FAILED, queue: NEXT }, runsNext, []],
  ["as a compaction during a pause", { task: COMPACT, paused: "interrupted", queue: NEXT }, idle, []],
  ["as a compaction at the cap", { task: COMPACT, cap: CAP }, idle, []],
  [
    "as a move away from an interrupted turn",
    { task: NAVIGATE, paused: "interrupted" },
    { run: null, interruption: null, paused: null },
    [],
  ],
  [
    "as such a move, with a prompt waiting",
    { task: NAVIGATE, paused: "interrupted", queue: NEXT },
    { run: null, interruption: null, paused: "interrupted" },
    [],
  ],
  ["during a shutdown, with nothing waiting", { closing: true }, idle, []],
  [
    "during a shutdown, with a prompt waiting",
    { closing: true, queue: NEXT },
    { resumes: 0, run: { id: "run", task: { type: "prompt", id: "first" }, finished: true } },
    [],
  ],
];

function end({ task = { type: "prompt", id: "first" }, last = ANSWERED, before = ASKED, queue = [], ...given }) {
  const stored = {
    state: { ...AT_REST, paused: given.paused ?? null },
    queue,
    recent: { lastTurn: () => last },
    capReached: given.cap,
    queuePolicy: { pausesOnModelError: given.pauses ?? true },
  };
  const { failure, directoryProblem, stoppedBy, closing = false } = given;
  const ending = { run: { id: "run", task, stoppedBy }, failure, directoryProblem, before, at: 5 };
  return { ...changeAfter(stored, ending, closing), notices: closingNotices(stored, ending).map(({ code }) => code) };
}

test.for(ENDINGS)("a run that ends %s", ([, given, state, notices]) => {
  const outcome = end(given);
  expect([outcome.state, outcome.notices]).toEqual([state, notices]);
});

test("the first steer that a run leaves starts the next run, and the others become follow-ups", () => {
  expect(end({ queue: STEERS })).toMatchObject({ state: runsNext, demote: ["later"] });
});

test.for([
  [{ run: null, shells: [] }, { running: false, agentLoaded: false }, "idle"],
  [{ run: null, shells: [] }, { running: false, agentLoaded: true }, "idle"],
  [{ run: null, shells: ["s"] }, { running: false, agentLoaded: true }, "idle"],
  [{ run: null, shells: ["s"] }, { running: false, agentLoaded: false }, "interrupted"],
  [{ run: {}, shells: [] }, { running: true, agentLoaded: true }, "running"],
  [{ run: {}, shells: [] }, { running: false, agentLoaded: true }, "interrupted"],
  [{ run: {}, shells: [] }, { running: false, agentLoaded: false }, "interrupted"],
])("stored as %j and in memory as %j, a session is %s", ([stored, inMemory, state]) => {
  expect(runStateOf(stored, inMemory)).toBe(state);
});
