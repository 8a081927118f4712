import { expect, test } from "vitest";
import { Prompts } from "../../../client/extension/prompts.ts";

const by = { name: "Olive", role: "owner" };

function start() {
  const pi = { idle: true, sent: [], markers: [] };
  pi.api = {
    getCommands: () => [],
    sendUserMessage: ([{ text }]) => pi.sent.push(text),
    appendEntry: (_type, data) => pi.markers.push(data),
  };
  pi.context = { isIdle: () => pi.idle, sessionManager: { getLeafId: () => "leaf" } };
  const prompts = new Prompts(pi, new Set(), () => false);
  const take = (queued, text) => prompts.accept({ ...prompts.choose({ queue: [queued] }), text, images: [], by });
  return { pi, prompts, take };
}

test("a prompt that was given back runs, even if an old poll still lists it as handed", () => {
  const { pi, prompts, take } = start();
  pi.idle = false;
  take({ id: "p", mode: "steer", handed: false }, "steer");
  prompts.runEnded();
  prompts.reported(prompts.returned.length);
  pi.idle = true;
  take({ id: "p", mode: "steer", handed: true }, "steer");
  expect([pi.sent, pi.markers]).toEqual([["steer"], []]);
});

test("a prompt that an earlier terminal was given is not run", () => {
  const { pi, take } = start();
  take({ id: "p", mode: "prompt", handed: true }, "again");
  expect(pi.sent).toEqual([]);
  expect(pi.markers).toMatchObject([{ id: "p" }, { code: "not_rerun" }]);
});

test("a template keeps its sender, though another extension consumed what was typed before it", () => {
  const { pi, prompts, take } = start();
  prompts.noteInput({ text: "ping", source: "interactive" });
  take({ id: "p", mode: "prompt", handed: false }, "/greet");
  prompts.noteMessage("The template's text");
  expect(pi.markers).toEqual([{ id: "p", by }]);
});
