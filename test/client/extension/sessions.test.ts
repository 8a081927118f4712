/** How sessions move between pi's real terminal and the server. */

import { readFileSync } from "node:fs";
import { getSupportedThinkingLevels } from "@earendil-works/pi-ai";
import { expect, test } from "vitest";
import { describeModel } from "../../../client/extension/pi.ts";
import { findPiFiles } from "../../../local/pi-sessions.ts";
import { PI, PIER, pier } from "../../support/command.ts";
import { putInPi, ROOT } from "../../support/files.ts";
import { attachHeld, givePiModel, pathWith, pierPi, runInTerminal, startHeld } from "../../support/pi-terminal.ts";
import { startSession } from "../../support/pier.ts";
import { gate, say, textOfMessage } from "../../support/services/model.ts";
import { ask, lines, until } from "../../support/views.ts";

const ends = (session, line) => until(session, (view) => !view.run && lines({ view }).at(-1) === line);

test("!, /tree, /fork, /new and /resume are followed, and the session goes on when pi exits", async () => {
  const { client, session, terminal, model } = await startHeld();
  for (const text of ["one", "two"]) {
    terminal.type(text);
    await ends(session, `assistant: echo: ${text}`);
  }
  terminal.type("!echo by hand");
  await until(session, ({ items }) => items.at(-1).kind === "shell");

  terminal.type("/tree");
  await terminal.shows("Session Tree");
  terminal.press("\x1b[A");
  terminal.press("\r");
  await terminal.shows("No summary");
  terminal.press("\r");
  await ends(session, "assistant: echo: two");

  const follow = async (left) => {
    await expect.poll(() => left.movedTo).toBeTruthy();
    await until(left, ({ hold }) => !hold);
    const next = await client.attach(left.movedTo);
    await until(next, ({ hold }) => hold?.reachable);
    return next;
  };
  terminal.type("/fork");
  await terminal.shows("Fork from Message");
  terminal.press("\r");
  const fork = await follow(session);
  expect(lines(fork)).toEqual(["user: one", "assistant: echo: one"]);
  expect((await client.list()).sessions.find(({ id }) => id === fork.id).forkOf).toBe(session.id);

  // The fork has put the prompt back in the editor.
  terminal.press("\x15");
  terminal.type("/new");
  const fresh = await follow(fork);
  expect(lines(fresh)).toEqual([]);

  terminal.type("/resume");
  await terminal.shows("Resume Session");
  await terminal.shows(/› .*one/);
  terminal.press("\r");
  const resumed = await follow(fresh);
  expect([session.id, fork.id]).toContain(resumed.id);

  terminal.type("/quit");
  expect((await terminal.ended).exitCode).toBe(0);
  await until(resumed, ({ hold }) => !hold);
  await ask(resumed, "on the server");
  expect(textOfMessage(model.context[0])).toBe("one");
  expect(lines(resumed).at(-1)).toBe("assistant: echo: on the server");
});

test("the picker takes a hosted session into the terminal when its turn ends, with the rest of its queue", async () => {
  const { model, host, client, session } = await startSession();
  givePiModel(model);
  const working = gate();
  model.reply(working, say("Done."));
  await session.prompt("on the server");
  await session.followUp("queued");

  const env = { PATH: pathWith(undefined) };
  const terminal = runInTerminal(PIER, ["--data-dir", host.dataDir, "pi", "--session"], { cwd: process.env.HOME, env });
  await terminal.shows(/1 .* on the server.*\s+Which session/);
  terminal.press("1\r");
  await terminal.shows("waiting for the session's turn to end");
  working.open();
  await terminal.shows(/Done\..*echo: queued/s);
  await ends(session, "assistant: echo: queued");
  expect(model.requests.map(({ body }) => body.model)).toEqual(["scripted", "first"]);
  terminal.type("/quit");
  await terminal.ended;

  // The second time, pi's file is only added to.
  const { files } = await findPiFiles();
  const before = readFileSync(files[0], "utf8");
  await until(session, ({ hold }) => !hold);
  await ask(session, "back again");
  const again = await pierPi({ host, proxy: host }, ["--session", session.id]);
  await again.shows("echo: back again");
  expect((await findPiFiles()).files).toEqual(files);
  expect(readFileSync(files[0], "utf8").startsWith(before)).toBe(true);
  expect((await client.list()).sessions).toHaveLength(1);
  again.type("/quit");
  await again.ended;

  // A pi that has no screen holds nothing afterwards, and its turn comes in through the file.
  const printed = await pier(["--data-dir", host.dataDir, "pi", "--session", session.id.slice(0, 13), "-p", "bare"], {
    env,
  });
  expect(printed.stdout).toContain("echo: bare");
  await until(session, (view) => !view.hold && lines({ view }).at(-1) === "assistant: echo: bare");
});

test("pi's subcommands are passed on as they are", async () => {
  expect((await pier(["pi", "list"], { env: { PATH: pathWith(undefined) } })).stdout).toMatch(/No packages/);
});

test("as a pi package it does nothing until /pier, stops at /pier off, and is skipped by the server's agents", async () => {
  const { model, host, client, session: hosted } = await startSession();
  givePiModel(model);
  const settings = JSON.parse(readFileSync(`${process.env.PI_CODING_AGENT_DIR}/settings.json`, "utf8"));
  putInPi("settings.json", { ...settings, packages: [ROOT] });
  expect((await hosted.commands()).map(({ name }) => name)).not.toContain("pier");

  const terminal = runInTerminal(PI, ["private"], { cwd: host.workspace, env: { PIER_DATA_DIR: host.dataDir } });
  await terminal.shows("echo: private");
  expect((await client.list()).sessions).toHaveLength(1);

  terminal.type("/pier");
  await terminal.shows("Pier: 0 watching");
  const session = await attachHeld(client);
  expect(terminal.text().replace(/\s/g, "")).toContain(`${host.url}/#token=${host.token}&session=${session.id}`);
  expect(terminal.text()).toMatch(/[▀▄█]{7}/);
  expect(lines(session)).toEqual(["user: private", "assistant: echo: private"]);

  terminal.type("/pier off");
  await until(session, ({ hold }) => !hold);
  await terminal.hides("watching");
  expect(await (await client.export(session.id)).text()).toContain("pier.off");
  expect(readFileSync((await findPiFiles()).files[0], "utf8")).not.toContain(host.token);
});

test.for([
  { reasoning: false },
  { reasoning: true },
  { reasoning: true, thinkingLevelMap: { off: null, minimal: null, xhigh: "high" } },
  { reasoning: true, thinkingLevelMap: { max: "max", xhigh: null } },
])("the thinking levels of %j are pi's", (model) => {
  expect(describeModel(model).thinkingLevels).toEqual(getSupportedThinkingLevels(model));
});
