import { expect, test } from "vitest";
import { encodeCbor } from "../../protocol/cbor-encode.ts";
import { installExtension } from "../support/files.ts";
import { connectTo, startSession } from "../support/pier.ts";
import { call, say, think } from "../support/services/model.ts";
import { startProxy } from "../support/services/proxy.ts";
import { ON_WORKERS, report, SOAKING } from "../support/soak.ts";
import { ask, until } from "../support/views.ts";

const COUNTS = SOAKING ? [20, 200, 2000, 20_000] : [8, 80, 800];
/** In lines, of which each tool prints four. */
const TOOL_COUNTS = SOAKING ? [8, 80, 800] : [40, 400];

const line = (number) => `line ${number} of some ordinary output\n`;
const numbers = (count) => Array.from({ length: count }, (_, index) => index);

/** A tool that reports all its output after each line, as bash does, and goes on when the test lets it. */
const PRINTER = `
  pi.registerTool({ name: "print", label: "", description: "", parameters: { type: "object" },
    execute: (_id, args, _signal, update) => globalThis.print(args, (text) => update({ content: [{ type: "text", text }] })) });`;

/** Each piece is shown before the next is made, so that nothing is saved by gathering. That is the dearest case. */
const WORKLOADS = {
  text: (count, shown) => numbers(count).map((n) => [say(line(n)), () => shown(line(n))]),
  thinking: (count, shown) => numbers(count).map((n) => [think(line(n)), () => shown(line(n))]),
  "tool arguments": (count, shown) =>
    call("print", { lines: 0, padding: numbers(count).map(line).join("") }, count).map((delta, n) => {
      const piece = delta.tool_calls[0].function.arguments;
      // Only the start of the arguments is shown live.
      return [delta, () => (n + 1) * piece.length < 8000 && shown(piece)];
    }),
  "tool output": (count) => call("print", { lines: count }),
  "parallel tools": (count) => numbers(count / 4).map((turn) => call("print", { lines: 4, turn })),
};

/** A tool in a worker cannot reach the test's `globalThis`. */
const NAMES = ON_WORKERS ? ["text", "thinking"] : Object.keys(WORKLOADS);

test.each(NAMES)("P6: ten times the %s costs at most twelve times the bytes", async (name) => {
  installExtension(PRINTER);
  const { model, host, client } = await startSession();

  const cost = async (count) => {
    const proxy = await startProxy(host);
    const viewer = await (await connectTo(proxy.url, host.token)).attach((await client.create()).id);
    const shown = (ending) =>
      until(viewer, ({ live }) => live.some(({ content }) => content.at(-1)?.text.endsWith(ending)));
    globalThis.print = async ({ lines, turn = 0 }, update) => {
      // Parallel calls end one after another, each in full view.
      await until(viewer, ({ live }) => live.filter((item) => item.status === "done").length >= turn);
      let text = "";
      for (const number of numbers(lines)) {
        text += line(`${turn}.${number}`);
        update(text);
        await shown(line(`${turn}.${number}`));
      }
      return { content: [{ type: "text", text }] };
    };
    model.reply(WORKLOADS[name](count, shown));
    model.otherwise = () => say("Done");
    const liveBytes = new Map();
    viewer.subscribe(() => {
      const { revision, live } = viewer.snapshot;
      if (!liveBytes.has(revision)) liveBytes.set(revision, encodeCbor(live).length);
    });
    const before = proxy.bytesDown;
    await ask(viewer, "Go");
    expect(viewer.view.items.at(-1).stopReason).toBe("stop");
    expect(viewer.view.items.filter(({ failed }) => failed)).toEqual([]);
    // Each tool's end asks for a snapshot, which repeats all the live tools. Those are spaced by their size, so what
    // they cost follows the time that the run takes. `broadcaster.test.ts` tests that on a clock of its own.
    const repeated = name === "parallel tools" ? [...liveBytes.values()].reduce((total, bytes) => total + bytes) : 0;
    return proxy.bytesDown - before - repeated;
  };

  const costs = [];
  for (const count of name === "parallel tools" ? TOOL_COUNTS : COUNTS) costs.push(await cost(count));
  const ratios = costs.slice(1).map((bytes, index) => Number((bytes / costs[index]).toFixed(1)));
  report(`bytes for ${name}`, { costs, ratios });
  expect(Math.max(...ratios)).toBeLessThanOrEqual(12);
});
