/** Servers whose agents run in workers, and ways to look into those workers. */

import { onTestFinished } from "vitest";
import { WORKER_TIMING } from "../../server/workers/timing.ts";
import { put } from "./files.ts";
import { http } from "./http.ts";
import { scriptModel, startServer } from "./pier.ts";
import { textOf, until } from "./views.ts";

/** A server that trusts every project, with a model and a client. */
export async function startWorkers(options) {
  const model = await scriptModel();
  const host = await startServer({ workers: true, approve: true, ...options });
  const client = await host.connect();

  /** A session in a project of its own. `body` is the factory of the project's extension, if it has one. */
  function inProject(name, body) {
    put(host.workspace, `${name}/README`, "");
    if (body) put(host.workspace, `${name}/.pi/extensions/${name}.js`, extension(body));
    return client.create({ cwd: `${host.workspace}/${name}` });
  }
  return { model, host, client, inProject };
}

/** The source of an extension, which sees pi's API as `pi`, and Node's modules as `fs` and `childProcess`. */
export function extension(body) {
  const imports = `import * as fs from "node:fs";\nimport * as childProcess from "node:child_process";`;
  return `${imports}\nexport default async function (pi) {\n${body}\n}`;
}

/** The part of an extension that adds the command `/name`. Its handler sees `args` and `ctx`. */
export function slashCommand(name, body) {
  return `pi.registerCommand("${name}", { handler: async (args, ctx) => { ${body} } });`;
}

/** Runs a `!` command, and resolves with what it printed. */
export async function output(session, command) {
  const shells = ({ items }) => items.filter(({ kind }) => kind === "shell");
  const before = shells(session.view).length;
  await session.shell(command, { exclude: true });
  const [, printed] = shells(await until(session, (view) => shells(view).length > before)).at(-1).content;
  return printed?.text.trim() ?? "";
}

/** The id of the process that the session's agent is in. */
export async function workerOf(session) {
  return Number(await output(session, "echo $PPID"));
}

/** Resolves with the text of the session's `count`th notice that has this code. */
export async function notice(session, code, count = 1) {
  const notices = ({ items }) => items.filter((item) => item.code === code);
  return textOf(notices(await until(session, (view) => notices(view).length >= count))[count - 1]);
}

export async function metric(host, name) {
  const { body } = await http(`${host.url}/metrics`, { headers: { authorization: `Bearer ${host.token}` } });
  const line = body.split("\n").find((one) => one.startsWith(`pier_${name} `));
  return Number(line?.split(" ").at(-1));
}

/** Changes time limits for one test. Only the server's side sees the change. */
export function shorten(changes, limits = WORKER_TIMING) {
  const before = { ...limits };
  Object.assign(limits, changes);
  onTestFinished(() => void Object.assign(limits, before));
}
