/**
 * The script that runs inside a sandbox, as its supervisor. It starts the session's worker and terminals, and does every
 * operation on the session's directory. It can reach nothing but the server, which does not trust it.
 */

import { mkdirSync, writeFileSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";
import { inspect } from "node:util";
import { type ErrorCode, PierError } from "../../../protocol/errors.ts";
import { systemClock } from "../../common/clock.ts";
import type { Log } from "../../common/log.ts";
import { Endpoint, type Handlers } from "../../common/port/endpoint.ts";
import { isEnvelope } from "../../common/port/envelopes.ts";
import { Channel } from "../../workers/channel.ts";
import { CHANNEL_FD } from "../../workers/descriptors.ts";
import {
  CODEC,
  type FromSupervisor,
  LONGEST_TEXT,
  STORE_REQUESTS,
  type Start,
  type StoreRequests,
  SUPERVISOR_REQUESTS,
  type SupervisorRequests,
  type ToSupervisor,
} from "../messages.ts";
import { Files } from "./files.ts";
import { Terminals } from "./terminals.ts";
import { Workers } from "./workers.ts";

// A signal to every process of a service must not end a sandbox before the server has drained it.
for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => {});
process.emitWarning = () => {};

const pipe = new Socket({ fd: CHANNEL_FD }).on("close", () => process.exit());
const channel = new Channel<FromSupervisor>(pipe, (message) => receive(message as ToSupervisor), crash, CODEC);
const send = (message: FromSupervisor): void => channel.send(message);
const note: Log["warn"] = (fields, message) =>
  send({ type: "log", text: `${message} ${inspect(fields)}`.slice(0, LONGEST_TEXT) });
const log: Log = { warn: note, error: note };
const clock = systemClock(log);

let receive = (message: ToSupervisor): void => {
  if (message.type === "start") receive = serve(message);
};

function serve(start: Start): (message: ToSupervisor) => void {
  writePiFiles(start.piFiles);
  const handlers: Partial<Handlers<SupervisorRequests>> = { ping: () => {} };
  const server = new Endpoint<StoreRequests, SupervisorRequests>({
    send,
    own: STORE_REQUESTS,
    theirs: SUPERVISOR_REQUESTS,
    handlers,
    toError: ({ code, message }) => (code ? new PierError(code as ErrorCode, message) : new Error(message)),
  });
  const files = new Files(start, server, { clock, log });
  const terminals = new Terminals(files, send);
  const workers = new Workers(start, send, { clock, log });
  Object.assign(handlers, files.handlers, terminals.handlers);

  return (message) => {
    if (isEnvelope(message)) server.receive(message);
    else if (message.type === "port") workers.send(message.port, message.message);
    else if (message.type === "closePort") void workers.close(message.port);
    else if (message.type === "terminal") terminals.send(message.message);
  };
}

/** Here, the agent directory is a folder in memory, into which the server's code and skills are mounted. */
function writePiFiles(files: Start["piFiles"]): void {
  const directory = process.env.PI_CODING_AGENT_DIR ?? "";
  mkdirSync(directory, { recursive: true });
  for (const [name, content] of Object.entries(files)) writeFileSync(join(directory, name), content);
}

function crash(error: unknown): void {
  process.stderr.write(`${inspect(error)}\n`);
  process.exit(1);
}
