import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";

const MODULE = new URL("../../../server/workers/heap-flags.ts", import.meta.url);
const PRINT_FLAGS = `import("${MODULE}").then(({ heapFlags }) => console.log(heapFlags("many").join(" ")))`;

const node = (args, NODE_OPTIONS) => execFileSync(process.execPath, args, { env: { NODE_OPTIONS }, encoding: "utf8" });
const flagsOfWorker = (nodeOptions, ...serverFlags) =>
  node([...serverFlags, "--eval", PRINT_FLAGS], nodeOptions).trim();

test("a large heap is collected once it has doubled, with flags that this Node accepts", () => {
  const flags = flagsOfWorker("--max-old-space-size=4096");
  expect(flags).toBe("--max-old-space-size=4096 --max-semi-space-size=16 --heap-growing-percent=100");
  expect(node([...flags.split(" "), "--print", "'started'"], "")).toBe("started\n");
});

test("V8 chooses when to collect a small heap", () => {
  expect(flagsOfWorker("--max-old-space-size=512")).toBe("--max-old-space-size=512 --max-semi-space-size=16");
});

test("the server's command line overrides NODE_OPTIONS, however either is typed", () => {
  const flags = flagsOfWorker('--no-warnings "--max_old_space_size=512"', "--max-old-space-size=256");
  expect(flags).toBe("--max_old_space_size=512 --max-old-space-size=256 --max-semi-space-size=16");
});

const PERCENTAGE = "--max-old-space-size-percentage";

test.runIf(process.allowedNodeEnvironmentFlags.has(PERCENTAGE))(
  "a percentage may follow its flag after a space",
  () => {
    expect(flagsOfWorker("", PERCENTAGE, "5").split(" ")).toContain(`${PERCENTAGE}=5`);
    expect(flagsOfWorker(`${PERCENTAGE}  5`).split(" ")).toContain(`${PERCENTAGE}=5`);
  },
);

test("nothing is added once the young generation has been given a size", () => {
  expect(flagsOfWorker("--max-semi-space-size=32")).toBe("--max-semi-space-size=32");
  expect(flagsOfWorker("", "--max-semi-space-size=32")).toBe("--max-semi-space-size=32");
});
