import { expect, test } from "vitest";
import { Expander } from "../../../../protocol/index.ts";
import { startSession } from "../../../support/pier.ts";
import { greet } from "../../../support/raw.ts";
import { gate, say, think } from "../../../support/services/model.ts";
import { liveText, until } from "../../../support/views.ts";

const isCompact = Array.isArray;

test("a client that asks gets the same progress in the compact form, and no other client gets that form", async () => {
  const { model, host, client, session } = await startSession();
  const sessions = [session, await client.create()];
  const [plain, compact] = [await greet(host), await greet(host, { compact: true })];
  for (const raw of [plain, compact]) for (const { id } of sessions) await raw.request("attach", { session: id });

  // Each piece is sent by itself. The replies have the same offsets, and the first changes its block midway.
  const scripts = [
    [think("é"), think("b"), say("é"), say("d"), say("e"), say("f")],
    [say("é"), say("x"), say("y"), say("z")],
  ];
  const gates = scripts.map((pieces) => [...pieces, undefined].map(() => gate()));
  for (const [index, pieces] of scripts.entries()) {
    model.reply(...pieces.flatMap((piece, step) => [gates[index][step], piece]), gates[index].at(-1));
    await sessions[index].prompt("Go");
    await gates[index][0].reached;
  }
  const steps = [0, 0];
  for (const index of [0, 0, 1, 0, 0, 1, 0, 0, 1, 1]) {
    const shown = () => JSON.stringify(sessions[index].view.live.flatMap(({ content }) => content));
    const before = shown();
    gates[index][steps[index]++].open();
    await until(sessions[index], () => shown() !== before);
  }
  expect(sessions.map(({ view }) => liveText(view))).toEqual(["édef", "éxyz"]);

  await Promise.all([plain, compact].map((raw) => raw.request("list", {})));
  const appendsIn = ({ messages }) => {
    const expander = new Expander();
    return messages.map((value) => expander.expand(value)).filter(({ type }) => type === "append");
  };
  expect(appendsIn(compact)).toEqual(appendsIn(plain));
  expect(compact.messages.filter(isCompact).length).toBeGreaterThan(0);
  expect(plain.messages.filter(isCompact)).toEqual([]);
});
