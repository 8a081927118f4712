/** Read-only access to a session's directory on the server. Paths are relative to that directory. */

import type { Result } from "../protocol/commands.ts";
import { joinBytes } from "../protocol/text.ts";
import type { Requests } from "./requests.ts";

const READ_BYTES = 1024 * 1024;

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

  changes(): Promise<Result<"changes">> {
    return this.#requests.send("changes", { session: this.#session });
  }

  /** The diff of one file or directory or, without `path`, of all changes. */
  diff(path?: string): Promise<Result<"diff">> {
    return this.#requests.send("diff", { session: this.#session, path });
  }
}
