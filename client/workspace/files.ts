/** A session's directory on the server, and its repository. Paths are relative to that directory. */

import type { Params, Result } from "../../protocol/commands.ts";
import { joinBytes } from "../../protocol/text.ts";
import type { BranchStatus } from "../../protocol/workspace/review.ts";
import type { Restored } from "../../protocol/workspace/undo.ts";
import { newKey, type Requests } from "../requests.ts";

const READ_BYTES = 1024 * 1024;

export interface ChangesOptions {
  /** "commit", the default, for the last commit; "start" for the session's start; or a prompt's id, for that turn. */
  since?: string | undefined;
  /** Lists a renamed file once, with `from`, and gives each file a `version`. */
  detailed?: boolean | undefined;
}

export interface DiffOptions extends Pick<ChangesOptions, "since"> {
  /** The old name of a renamed file. */
  from?: string | undefined;
  /** The unchanged lines to show around each change. Default: 3. */
  context?: number | undefined;
}

export class Files {
  readonly #session: string;
  readonly #requests: Requests;

  /** @internal */
  constructor(session: string, requests: Requests) {
    this.#session = session;
    this.#requests = requests;
  }

  list(path?: string): Promise<Result<"listFiles">> {
    return this.#requests.send("listFiles", { session: this.#session, path });
  }

  /** Reads up to `length` bytes, by default 1 MiB. The result's `size` is the size of the whole file. */
  async read(path: string, { offset = 0, length = READ_BYTES } = {}): Promise<Result<"readFile">> {
    const chunks: Uint8Array[] = [];
    for (let read = 0; ; ) {
      const { data, size } = await this.#requests.send("readFile", {
        session: this.#session,
        path,
        offset: offset + read,
      });
      chunks.push(data.subarray(0, length - read));
      read += data.length;
      if (data.length === 0 || read >= Math.min(length, size - offset)) return { data: joinBytes(chunks), size };
    }
  }

  async complete(text: string): Promise<string[]> {
    return (await this.#requests.send("completePath", { session: this.#session, text })).paths;
  }

  changes(options: ChangesOptions = {}): Promise<Result<"changes">> {
    return this.#requests.send("changes", { ...options, session: this.#session });
  }

  /** The diff of one file or directory or, without `path`, of all changes. */
  diff(path?: string, options: DiffOptions = {}): Promise<Result<"diff">> {
    return this.#requests.send("diff", { ...options, session: this.#session, path });
  }

  /** Puts files back as the last commit has them. They are saved first, and the session's `undo` brings them back. */
  discard(paths: string[], { force }: { force?: boolean | undefined } = {}): Promise<Restored> {
    return this.#requests.send("discard", { session: this.#session, key: newKey(), paths, force });
  }

  branch(): Promise<BranchStatus> {
    return this.#requests.send("branch", { session: this.#session });
  }

  /**
   * Commits these files alone. If git or a hook refuses, this rejects with `git_refused` and all that was printed. With
   * `expect`, the files' versions, it rejects with `changed` if one of them has another by now.
   */
  commit(
    paths: string[],
    message: string,
    { expect }: Pick<Params<"commit">, "expect"> = {},
  ): Promise<Result<"commit">> {
    return this.#requests.send("commit", { session: this.#session, key: newKey(), paths, message, expect });
  }

  /** Pushes the current branch. It rejects as `commit` does. `expect` is from `branch()`. */
  push({ expect }: Pick<Params<"push">, "expect"> = {}): Promise<Result<"push">> {
    return this.#requests.send("push", { session: this.#session, key: newKey(), expect });
  }
}
