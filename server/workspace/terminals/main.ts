/**
 * The script of the process that holds one session's terminals. Drawing a fast program's output takes a whole core, so
 * it is not done in the server. The process ends with the server, and hangs up its shells as it goes.
 */

import { userInfo } from "node:os";
import { messageOf } from "../../../protocol/errors.ts";
import type { TerminalSize } from "../../../protocol/workspace/terminals.ts";
import type { FromProcess, Reading, ToProcess } from "./messages.ts";
import { Terminal } from "./terminal.ts";

/** How long a terminal that has ended can still be read, so that its viewers get its last output. */
const LINGER_MS = 2000;

const terminals = new Map<string, Terminal>();

// A signal to every process of a service must not end the terminals before the server has stopped.
for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => {});
process.on("message", receive);
process.on("disconnect", () => {
  void Promise.all([...terminals.values()].map((terminal) => terminal.close())).then(() => process.exit());
});

function receive(message: ToProcess): void {
  const terminal = terminals.get(message.terminal);
  switch (message.type) {
    case "open":
      void answer(message.request, open(message.terminal, message.cwd, message.size));
      break;
    case "read":
      void answer(message.request, terminal?.read(message.after) ?? { ended: true, exitCode: null });
      break;
    case "write":
      terminal?.write(message.data);
      break;
    case "resize":
      terminal?.resize(message.size);
      break;
    case "close":
      void terminal?.close();
  }
}

async function open(id: string, cwd: string, size: TerminalSize): Promise<undefined> {
  const { spawn } = await import("@lydell/node-pty").catch((error: unknown) => {
    const [cause] = messageOf(error).split("\n");
    const advice = "Install Pier with its optional dependencies. Everything else works without it.";
    throw new Error(`Terminals need the package @lydell/node-pty, which did not load (${cause}). ${advice}`);
  });
  const env = { ...process.env, COLORTERM: "truecolor" };
  const terminal = new Terminal(spawn(usersShell(), [], { ...size, cwd, env, name: "xterm-256color" }), size);
  terminals.set(id, terminal);
  void terminal.exited.then(() => {
    send({ type: "ended", terminal: id });
    setTimeout(() => {
      if (terminals.get(id) === terminal) terminals.delete(id);
      terminal.dispose();
    }, LINGER_MS);
  });
}

function usersShell(): string {
  if (process.platform === "win32") return process.env.COMSPEC ?? "cmd.exe";
  const shell = process.env.SHELL || accountsShell();
  // An account that only runs a service has a program here that refuses to be a shell.
  return shell && !/\/(nologin|false)$/.test(shell) ? shell : "/bin/sh";
}

function accountsShell(): string | null {
  try {
    return userInfo().shell;
  } catch {
    // A container can run under a user id that has no account.
    return null;
  }
}

async function answer(request: number, work: Promise<Reading | undefined> | Reading): Promise<void> {
  try {
    const reading = await work;
    send({ type: "answer", request, ...(reading && { reading }) });
  } catch (error) {
    send({ type: "answer", request, error: messageOf(error) });
  }
}

function send(message: FromProcess): void {
  // Sending fails only when the server has gone, which `disconnect` deals with.
  process.send?.(message, undefined, undefined, () => {});
}
