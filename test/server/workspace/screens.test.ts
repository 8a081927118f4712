import * as fc from "fast-check";
import { expect, test } from "vitest";
import { OutputFilter } from "../../../server/workspace/terminals/output-filter.ts";
import { Screen } from "../../../server/workspace/terminals/screen.ts";
import { appearanceOf, newScreen } from "../../support/terminals.ts";

const SIZE = { cols: 20, rows: 6 };

test("no control string gets through, however it is spelt and cut", async () => {
  const part = fc.constantFrom(
    "\x1b",
    "]",
    "52;c;aGk=",
    "\x07",
    "\\",
    "\n",
    "\x9d",
    "\x9c",
    "\x1b]0;t\x07",
    "P",
    "$qm",
    "[",
    "\x18",
  );
  const property = fc.asyncProperty(fc.array(fc.array(part, { maxLength: 4 }), { maxLength: 8 }), async (pieces) => {
    const [filter, screen, seen] = [new OutputFilter(), newScreen(SIZE), []];
    for (const code of [0, 52]) screen.parser.registerOscHandler(code, () => seen.push(code) > 0);
    screen.parser.registerDcsHandler({ intermediates: "$", final: "q" }, () => seen.push("dcs") > 0);
    for (const parts of [...pieces, ["\x07\x1b\\"]]) screen.write(filter.push(parts.join("")));
    await appearanceOf(screen);
    expect(seen).toEqual([]);
  });
  const examples = [[[["\x1b"], ["\n", "]", "52;c;aGk="]]], [[["\x1b", "\x1b]0;t\x07", "]", "52;c;aGk="]]]];
  await fc.assert(property, { numRuns: 200, examples });
});

test("a viewer who joins at any byte of a full-screen program's output sees what the others see", async () => {
  const output = [
    "$ edit 日本🙂\r\n\x1b[?1049h\x1b[?25l\x1b[?1h\x1b[?1002h\x1b[?1006h\x1b[H\x1b[2Jtop\x1b]0;title\x07",
    "\x1b[6;1H\x1b[44mstatus\x1b[2;5r\x1b[5;1H\x1b[0;31mone\r\ntwo\r\n\x1b(0lqk\x1b(B\r\nthree",
  ].join("");
  const whole = newScreen(SIZE);
  whole.write(output);
  const expected = await appearanceOf(whole);
  expect(expected).toMatchObject({ type: "alternate", hidden: true, mouse: "SGR" });

  const characters = [...output];
  for (let cut = 0; cut <= characters.length; cut++) {
    const [filter, server, late] = [new OutputFilter(), new Screen(SIZE, () => {}), newScreen(SIZE)];
    server.write(filter.push(characters.slice(0, cut).join("")), () => {});
    late.write((await server.snapshot()) + filter.push(characters.slice(cut).join("")));
    expect(await appearanceOf(late), `joined at ${cut}`).toEqual(expected);
  }
});
