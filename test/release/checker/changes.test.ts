/** The check of the surface, on the first release's own record with one thing changed. */

import { expect, test } from "vitest";
import { loadRecord } from "../../support/release/records.ts";
import { RELEASES } from "../../support/release/releases.ts";
import { findBreaks } from "../../support/release/surface/breaks.ts";
import { describeHelp } from "../../support/release/surface/command-line.ts";

const SURFACE = loadRecord(RELEASES[0], "surface");
const ROLE = "least role, of anybody < viewer < driver < owner";

/** The breaks in one part, once the value at `path` has been passed through `change`. Undefined removes it. */
function breaksAfter(path, change) {
  const [part, ...steps] = path.split("|");
  const today = structuredClone(SURFACE[part]);
  const last = steps.pop();
  const holder = steps.reduce((value, step) => value[step], today);
  holder[last] = change(holder[last]);
  return findBreaks(SURFACE[part], JSON.parse(JSON.stringify(today)));
}

const remove = () => undefined;
const set = (value) => () => value;
const add = (value) => (list) => [...list, value];
const drop = (value) => (list) => list.filter((other) => other !== value);

const CREATE = "wire|given|create: params";
const SNAPSHOT = "wire|received|Snapshot";
const MESSAGES = "wire|received|ServerMessage|anyOf";

test.each([
  ["wire|given|steer: params", remove, "steer: params: was removed"],
  [`${CREATE}|properties|cwd`, remove, "create: params.cwd: was removed"],
  [`${CREATE}|required`, set(["cwd"]), "create: params.cwd: is now required"],
  [`${CREATE}|properties|name|maxLength`, set(199), "create: params.name: maxLength is now 199"],
  [`${CREATE}|properties|name|minLength`, set(1), "create: params.name: minLength is now 1"],
  [`${CREATE}|properties|name|pattern`, set("^a"), "create: params.name: pattern is now ^a"],
  [`${CREATE}|properties|approvals|enum`, drop("ask"), 'create: params.approvals: no longer accepts "ask"'],
  [`${CREATE}|properties|spendingCap|type`, set("integer"), "create: params.spendingCap: no longer accepts number"],
  [
    "wire|given|ClientMessage|anyOf|0|additionalProperties",
    set(false),
    "ClientMessage: additionalProperties is now false",
  ],
  [`${SNAPSHOT}|properties|cwd`, remove, "Snapshot.cwd: was removed"],
  [`${SNAPSHOT}|required`, drop("cwd"), "Snapshot.cwd: is now optional"],
  [`${SNAPSHOT}|properties|branch|type`, set("number"), "Snapshot.branch: can now be number"],
  [`${SNAPSHOT}|properties|phase|enum`, add("waiting"), 'Snapshot.phase: can now be "waiting"'],
  [`${SNAPSHOT}|properties|phase|enum`, drop("idle"), 'Snapshot.phase: can no longer be "idle"'],
  [`${SNAPSHOT}|properties|paused|anyOf|0|enum`, add("moved"), 'Snapshot.paused: can now be "moved"'],
  ["wire|received|Role|enum", add("admin"), 'Role: can now be "admin"'],
  [
    "wire|received|changes: result|properties|files|items|properties|status|enum",
    add("renamed"),
    'changes: result.files[].status: can now be "renamed"',
  ],
  [MESSAGES, (messages) => messages.slice(1), 'ServerMessage: can no longer be an object with type "hello"'],
  ["values|exact|typeof pi-pier: createServer", remove, "typeof pi-pier: createServer: was removed"],
  ["members|names", drop("pi-pier/client: type Session.steer"), "pi-pier/client: type Session.steer: was removed"],
  ["constants|atLeast|queueLength", set(99), "queueLength: was 100, and is now 99"],
  ["constants|exact|CLOSE_CODES.timeout|code", set(4009), expect.stringMatching(/^CLOSE_CODES.timeout: .*4009/)],
  [`routes|atMost|GET /api/sessions: ${ROLE}`, set(2), `GET /api/sessions: ${ROLE}: was 1, and is now 2`],
  [`routes|atMost|socket /ws/pi-v1: ${ROLE}`, remove, `socket /ws/pi-v1: ${ROLE}: was removed`],
  ["routes|given|GET /api/sessions: query|properties|cursor", remove, "GET /api/sessions: query.cursor: was removed"],
])("a narrowing of %s is a break (%#)", (path, change, sentence) => {
  expect(breaksAfter(path, change)).toEqual([sentence]);
});

test.each([
  ["wire|given|new: params", set({ type: "object" })],
  [`${CREATE}|properties|new`, set({ type: "string" })],
  [`${CREATE}|properties|name|maxLength`, remove],
  [`${CREATE}|properties|approvals|enum`, add("always")],
  [`${CREATE}|properties|approvals`, set({ type: "string" })],
  ["wire|given|prompt: params|required", drop("text")],
  [`${SNAPSHOT}|properties|new`, set({ type: "string" })],
  [`${SNAPSHOT}|properties|name`, set({ type: "string" })],
  [MESSAGES, add({ type: "object", properties: { type: { const: "new" } }, required: ["type"] })],
  ["members|names", add("pi-pier/client: type Session.new")],
  ["constants|atLeast|queueLength", set(101)],
  [`routes|atMost|GET /metrics: ${ROLE}`, set(1)],
])("a widening of %s is not (%#)", (path, change) => {
  expect(breaksAfter(path, change)).toEqual([]);
});

const HELP = `Usage: pier share [options] [id]

Options:
  -r, --role <role>  a description that is long enough to go on in the next
                     line (env: PIER_ROLE)
  --json             as JSON
`;

test.each([
  ["  --json ", "  --as-json ", ["pier share --json: was removed"]],
  ["--json ", "--json <style> ", ["pier share --json: was removed"]],
  ["-r, ", "", ["pier share -r VALUE: was removed"]],
  ["PIER_ROLE", "PIER_AS", ["pier share --role VALUE, as PIER_ROLE: was removed"]],
  ["[id]", "<id>", ["pier share: required arguments: was 0, and is now 1"]],
  [" [id]", "", ["pier share: most arguments: was 1, and is now 0"]],
  ["[id]", "[sessions...]", []],
  ["as JSON", "in other words\n  --new  a new flag", []],
])("a command's help with %j changed to %j has the breaks %j", (before, after, expected) => {
  expect(findBreaks(describeHelp(HELP), describeHelp(HELP.replace(before, after)))).toEqual(expected);
});
