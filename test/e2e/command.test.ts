import { delimiter, join } from "node:path";
import { describe, expect, test } from "vitest";
import { pier, spawnServer } from "../support/command.ts";
import { installExtension, put, temporaryDirectory } from "../support/files.ts";
import { scriptModel, startServer, startSession } from "../support/pier.ts";
import { fail, gate, say } from "../support/services/model.ts";

/** A failure is one line on stderr, with no stack trace. */
function refusal(pattern) {
  return { code: 1, stdout: "", stderr: expect.stringMatching(new RegExp(`^[^\\n]*${pattern}[^\\n]*\\n$`)) };
}

describe("pier -p and pier ls", () => {
  test("find the local server, and go on in a session", async () => {
    const model = await scriptModel();
    const host = await spawnServer();
    const here = { cwd: host.workspace };
    expect(await pier(["-p", "Hello", "there"], here)).toEqual({ code: 0, stdout: "echo: Hello there\n", stderr: "" });

    const { stdout: list } = await pier(["ls"]);
    expect(list).toMatch(/^\S+ {2}idle +\d{4}-\d\d-\d\d \d\d:\d\d {2}Hello there {2}\/\S+\n$/);
    expect((await pier(["-p", "Again", "--session", list.split(" ")[0]])).stdout).toBe("echo: Again\n");
    expect(model.context).toHaveLength(3);

    model.reply(fail(401, "Bad key"));
    expect(await pier(["-p", "Once more"], here)).toEqual(refusal("Bad key"));
    expect(host.process.output.stderr).toBe("");
    expect((await host.stop()).code).toBe(0);
  });

  test("use PIER_URL and PIER_TOKEN, and keep a name from acting on the terminal", async () => {
    const host = await startServer();
    await (await host.connect()).create({ name: "\x1b]0;title\x07\x1b[2Jplain\x08" });
    const env = { PIER_URL: `${host.url}/`, PIER_TOKEN: host.token };
    expect((await pier(["ls"], { env })).stdout).toMatch(/\d {2}plain {2}\//);
    expect(await pier(["ls"], { env: { ...env, PIER_TOKEN: "wrong" } })).toEqual(refusal("token"));
  });

  test("-p prints what an extension's command says, and fails when the command does", async () => {
    installExtension(`
      pi.registerCommand("hello", { handler: async () => pi.sendMessage({ customType: "x", content: "Ahoy", display: true }) });
      pi.registerCommand("boom", { handler: async () => { throw new Error("Kaboom"); } });`);
    const { url, token } = await startServer();
    const env = { PIER_URL: url, PIER_TOKEN: token };
    expect((await pier(["-p", "/hello"], { env })).stdout).toBe("Ahoy\n");
    expect(await pier(["-p", "/boom"], { env })).toEqual(refusal("Kaboom"));
  });

  test("-p does not wait for the prompts that others queue behind it", async () => {
    const { model, host, session } = await startSession();
    model.reply(() => session.followUp("Theirs"), say("Mine"));
    model.reply(gate());
    const env = { PIER_URL: host.url, PIER_TOKEN: host.token };
    expect((await pier(["-p", "Go", "--session", session.id], { env })).stdout).toBe("Mine\n");
  });

  test("say how to start a server when there is none", async () => {
    expect(await pier(["ls"])).toEqual(refusal("pier serve"));
  });
});

describe("pier serve", () => {
  test("takes each flag from its variable too", async () => {
    const [first, second, dataDir] = [temporaryDirectory(), temporaryDirectory(), temporaryDirectory()];
    const env = {
      PIER_WORKSPACE: first + delimiter + second,
      PIER_DATA_DIR: dataDir,
      PIER_TOKEN: "a b+c",
      PIER_HOST: "",
    };
    const host = await spawnServer([], { env });
    expect(host.token).toBe("a b+c");
    expect((await (await host.connect()).create({ cwd: second })).view.cwd).toBe(second);
    expect((await pier(["ls"], { env })).stdout).toContain(second);
  });

  test("takes the safe side of a blank host and of an unclear switch", async () => {
    const host = await spawnServer(["--host", ""], { env: { PIER_APPROVE: "disabled" } });
    expect(host.url).toContain("127.0.0.1");
    expect((await host.stop()).stderr).toContain("counts as false");
  });

  test("refuses a taken port, and a data directory that another server has", async () => {
    const { url, dataDir } = await startServer();
    const { port } = new URL(url);
    expect(await pier(["serve", "--port", port])).toEqual(refusal(`Port ${port} .* is in use`));
    expect(await pier(["serve", "--port", "0", "--data-dir", dataDir])).toEqual(refusal("Another Pier server"));
    expect((await pier(["ls", "--data-dir", dataDir])).code).toBe(0);
  });

  test("names a mistake in its settings", async () => {
    const file = put(process.env.HOME, "file", "");
    put(process.env.HOME, "damaged/pier.db", "not a database ".repeat(100));
    const cases = [
      [["--data-dir", join(file, "below")], {}, "Cannot use the data directory"],
      [["--data-dir", "~/damaged"], {}, "not a database"],
      [["--workspace", "absent"], {}, "is not a directory"],
      [["--allow-origin", "localhost:5173"], {}, "is not an origin"],
      [["--resume-within", "10"], {}, "not a length of time"],
      [["--port", "http"], {}, "0 to 65535"],
      [[], { OPENAI_COMPATIBLE_BASE_URL: "http://127.0.0.1:1" }, "OPENAI_COMPATIBLE_MODEL"],
    ];
    for (const [flags, env, message] of cases)
      expect(await pier(["serve", ...flags], { env })).toEqual(refusal(message));
  });
});
