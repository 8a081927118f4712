/** A session's sandbox. What there is to know of it is in `snapshot.sandbox`. All of this is for the owner. */

import type { Params, Result } from "../../protocol/commands.ts";
import { newKey, type Requests } from "../requests.ts";
import type { CommandOptions, SessionCommands } from "../session-commands.ts";

export class SessionSandbox {
  readonly #session: string;
  readonly #commands: SessionCommands;
  readonly #requests: Requests;

  /** @internal */
  constructor(session: string, commands: SessionCommands, requests: Requests) {
    this.#session = session;
    this.#commands = commands;
    this.#requests = requests;
  }

  /** Moves an idle session into a sandbox, with a clone of its project and its uncommitted files. There is no way back. */
  async enter(options?: CommandOptions): Promise<void> {
    await this.#commands.apply("sandbox", this.#commands.target(options));
  }

  /** Lets the sandbox reach a domain. With false, takes that away, or dismisses a refused host. */
  async allowDomain(domain: string, allow = true, options?: CommandOptions): Promise<void> {
    await this.#commands.apply("allowDomain", { ...this.#commands.target(options), domain, allow });
  }

  /** Brings the sandbox's commits to its branch in the project. `expect` is the `head` of `files.branch()`. */
  takeOut({ push, expect }: Pick<Params<"takeOut">, "push" | "expect"> = {}): Promise<Result<"takeOut">> {
    return this.#requests.send("takeOut", { session: this.#session, key: newKey(), push, expect });
  }
}
