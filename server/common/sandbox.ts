import { PierError } from "../../protocol/errors.ts";
import type { Sandbox } from "../../protocol/snapshot.ts";

/** A session that has a sandbox. */
export interface Sandboxed {
  id: string;
  cwd: string;
  sandbox: Sandbox;
}

/** The place in the project that matches a sandboxed session's directory. Work outside the sandbox looks there instead. */
export function projectOf(cwd: string, sandbox: Sandbox | undefined): string {
  return sandbox ? sandbox.source + cwd.slice(sandbox.root.length) : cwd;
}

/** @param what What cannot be done, as the start of a sentence. */
export function notInSandbox(what: string): PierError {
  return new PierError("invalid_request", `${what}, since this session is sandboxed.`);
}
