import { expect, test } from "vitest";
import { launch } from "../../../support/command.ts";
import { ROOT } from "../../../support/files.ts";

/** Runs `code` in a host whose own dispatcher answers every `fetch` with an error, and says whether it still does. */
async function keepsDispatcher(code) {
  const host = `globalThis[Symbol.for("undici.globalDispatcher.1")] = { dispatch() { throw new Error("the host's"); } };
    ${code}
    console.log(await fetch("http://127.0.0.1:2").catch((error) => error.cause.message));`;
  const { stdout, stderr } = await launch(process.execPath, ["--input-type=module", "-e", host], { cwd: ROOT }).ended;
  expect(stderr).toBe("");
  return stdout === "the host's\n";
}

test("importing pi replaces a host's dispatcher, and starting Pier does not", async () => {
  expect(await keepsDispatcher(`await import("@earendil-works/pi-coding-agent");`)).toBe(false);
  const pier = `const server = await (await import("pi-pier")).createServer({ inMemory: true, port: 0 });
    await server.listen();
    await server.close();`;
  expect(await keepsDispatcher(pier)).toBe(true);
});
