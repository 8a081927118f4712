import { expect, onTestFinished, test, vi } from "vitest";
import { ReplyGatherer } from "../../../server/agent/port/reply-gatherer.ts";
import { Broadcaster } from "../../../server/session/live/broadcaster.ts";
import { startSession } from "../../support/pier.ts";
import { greet } from "../../support/raw.ts";
import { gate, say } from "../../support/services/model.ts";
import { lines, liveText, until } from "../../support/views.ts";

const piece = (text, more) => ({
  type: "progress",
  event: { type: "replyGrew", id: "reply", block: 0, heading: { type: "text" }, text, ...more },
});

function startGatherer() {
  vi.useFakeTimers();
  // All gatherers share their timers, so none may be left waiting for one that will never go off.
  onTestFinished(() => vi.runAllTimers().useRealTimers());
  const sent = [];
  return { sent, gatherer: new ReplyGatherer((message) => sent.push(message)) };
}

test("the pieces of a block are joined, and sent within the time that they may wait", () => {
  const { sent, gatherer } = startGatherer();
  gatherer.send(piece("a"), 25);
  vi.advanceTimersByTime(24);
  gatherer.send(piece("b"), 25);
  expect(sent).toEqual([]);
  vi.advanceTimersByTime(1);
  gatherer.send(piece("c"), 0);
  expect(sent).toEqual([piece("ab"), piece("c")]);
});

test("agents whose pieces came at different times send them at the same moment", () => {
  const { sent, gatherer } = startGatherer();
  const other = new ReplyGatherer((message) => sent.push(message));
  gatherer.send(piece("a"), 25);
  vi.advanceTimersByTime(20);
  other.send(piece("b"), 25);
  vi.advanceTimersByTime(4);
  expect([sent, vi.getTimerCount()]).toEqual([[], 1]);
  vi.advanceTimersByTime(1);
  expect(sent).toEqual([piece("a"), piece("b")]);
});

test("no message overtakes a piece, and another reply, block or heading is not joined to it", () => {
  const { sent, gatherer } = startGatherer();
  const call = (name) => ({ heading: { type: "toolCall", callId: "c", name } });
  const messages = [
    piece("a"),
    piece("b", { id: "other" }),
    piece("c", { id: "other", block: 1 }),
    piece("d", call("")),
    piece("e", call("bash")),
    { type: "awaitingModel", awaiting: false },
  ];
  for (const message of messages) gatherer.send(message, 25);
  expect(sent).toEqual(messages);
  vi.runAllTimers();
  expect([sent, vi.getTimerCount()]).toEqual([messages, 0]);
});

test("a session with many viewers has its agent gather, and a reply that pauses is shown to its last token", async () => {
  const { model, host, session } = await startSession({ workers: false });
  const sending = vi.spyOn(ReplyGatherer.prototype, "send");
  const progressed = vi.spyOn(Broadcaster.prototype, "progressed");
  for (let count = 0; count < 60; count++) await (await greet(host)).request("attach", { session: session.id });
  const [first, second] = [gate(), gate()];
  model.reply(say("One, "), first, say("two, ", "three"), second, say("."));
  await session.prompt("Count");
  await until(session, (view) => liveText(view) === "One, ");
  first.open();
  await until(session, (view) => liveText(view) === "One, two, three");
  expect(sending).toHaveBeenLastCalledWith(piece("three", { id: expect.any(String) }), 16);
  expect(progressed).toHaveBeenLastCalledWith(true);
  second.open();
  await session.settled();
  expect(lines(session).at(-1)).toBe("assistant: One, two, three.");
});
