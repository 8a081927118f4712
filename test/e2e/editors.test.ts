import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { ndJsonStream } from "@agentclientprotocol/sdk";
import { expect, test } from "vitest";
import { launchPier, pier } from "../support/command.ts";
import { connectEditor } from "../support/editor.ts";
import { ROOT } from "../support/files.ts";
import { scriptModel, startServer } from "../support/pier.ts";
import { gate, say } from "../support/services/model.ts";

test("`pier acp`, started as the manual has Zed start it, leaves its run going when the editor exits", async () => {
  const model = await scriptModel();
  const host = await startServer();
  const [, settings] = /```json\n(.*?)```/s.exec(readFileSync(join(ROOT, "docs/editors.md"), "utf8"));
  const { args } = JSON.parse(settings).agent_servers.Pier;
  const { child, ended } = launchPier(args, { env: { PIER_DATA_DIR: host.dataDir }, input: null });
  const output = Readable.toWeb(child.stdout).pipeThrough(new TextEncoderStream());
  const editor = await connectEditor(ndJsonStream(Writable.toWeb(child.stdin), output));
  expect(editor.introduction).toMatchObject({ protocolVersion: 1, agentCapabilities: { loadSession: true } });

  const end = gate();
  model.reply(say("Half"), end, say(" and half"));
  await editor.create(host.workspace);
  editor.prompt("Go").catch(() => {});
  await editor.shows("Half");
  child.stdin.end();
  expect(await ended).toMatchObject({ code: 0, stderr: "" });

  end.open();
  const session = await (await host.connect()).attach(editor.sessionId);
  await session.settled();
  expect(session.view.items.at(-1).content).toEqual([{ type: "text", text: "Half and half" }]);
});

test("`pier --mode rpc` accepts pi's flags that affect only its screen", async () => {
  await scriptModel();
  const { dataDir, workspace } = await startServer();
  const flags = ["--no-themes", "--theme", "a.json", "--use-theme", "light", "--tui-mode", "regular", "--verbose"];
  const options = { cwd: workspace, env: { PIER_DATA_DIR: dataDir }, input: '{"type":"get_state"}\n' };
  const { code, stdout, stderr } = await pier(["--mode", "rpc", ...flags], options);
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  expect(JSON.parse(stdout)).toMatchObject({ command: "get_state", success: true });
});
