/** An attached session: what it shows, and what can be done to it. */

import type { CommandName, Image, Params, Result } from "../protocol/commands.ts";
import { PierError } from "../protocol/errors.ts";
import type { Reference } from "../protocol/items.ts";
import type { PromptMode, Snapshot, ThinkingLevel } from "../protocol/snapshot.ts";
import { decodeText } from "../protocol/text.ts";
import { Listeners, type Unsubscribe } from "./listeners.ts";
import type { StoredOutbox } from "./outbox.ts";
import type { Replica, View } from "./replica.ts";
import { newKey } from "./requests.ts";

interface Applied {
  revision: number;
}

/** The commands that answer with the revision that shows their effect. */
type Changing = { [Name in CommandName]: Result<Name> extends Applied ? Name : never }[CommandName];

export interface CommandOptions {
  /** Commands with the same key take effect once. The library makes one unless it is given. */
  key?: string | undefined;
}

export interface PromptOptions extends CommandOptions {
  images?: Image[] | undefined;
}

export class Session {
  readonly id: string;
  readonly #replica: Replica;
  readonly #outbox: StoredOutbox;
  readonly #listeners = new Listeners();
  readonly #release: () => void;
  /** This handle's prompts that have no answer yet. */
  readonly #submissions = new Set<Promise<unknown>>();
  #detached: PierError | undefined;

  /** @internal */
  constructor(replica: Replica, outbox: StoredOutbox, release: () => void) {
    this.id = replica.id;
    this.#replica = replica;
    this.#outbox = outbox;

    let drawn = [replica.view, replica.error];
    const unsubscribe = replica.listeners.subscribe(() => {
      if (drawn[0] === replica.view && drawn[1] === replica.error) return;
      drawn = [replica.view, replica.error];
      this.#listeners.notify();
    });
    this.#release = () => {
      unsubscribe();
      release();
    };
  }

  /** The server's last word. Progress never touches it. */
  get snapshot(): Snapshot {
    return this.#replica.snapshot;
  }

  get view(): View {
    return this.#replica.view;
  }

  /** Why the session no longer updates: it was deleted or detached, or the client is closed. */
  get error(): PierError | undefined {
    return this.#detached ?? this.#replica.error;
  }

  /** Calls `listener` whenever `view` or `error` has changed. */
  readonly subscribe: (listener: () => void) => Unsubscribe = this.#listeners.subscribe;

  /** Starts a run, and is refused with `busy` during one. Resolves once the prompt is stored, with its id. */
  prompt(text: string, options?: PromptOptions): Promise<{ id: string }> {
    return this.#submit("prompt", text, options);
  }

  /** Reaches the agent after the tool calls of its current turn. When it is idle, starts a run. */
  steer(text: string, options?: PromptOptions): Promise<{ id: string }> {
    return this.#submit("steer", text, options);
  }

  /** Runs after the current run and the prompts that are already queued. */
  followUp(text: string, options?: PromptOptions): Promise<{ id: string }> {
    return this.#submit("followUp", text, options);
  }

  async removeQueued(id: string, options?: CommandOptions): Promise<void> {
    await this.#apply("removeQueued", { ...this.#target(options), id });
  }

  /** Stops the run that the view shows, and pauses the queue. A later run is left alone. */
  async abort(): Promise<void> {
    // The run that is meant may be the one that a prompt still under way is about to start.
    if (!this.snapshot.run) await Promise.allSettled(this.#submissions);
    const { run } = this.snapshot;
    if (run) await this.#apply("abort", { session: this.id, run });
  }

  /** Lifts a pause: finishes a turn that was interrupted, and runs the queue. */
  async resume(options?: CommandOptions): Promise<void> {
    await this.#apply("resume", this.#target(options));
  }

  /** @param model "provider/id", or an id that only one provider has. */
  async setModel(model: string, options?: CommandOptions): Promise<void> {
    await this.#apply("setModel", { ...this.#target(options), model });
  }

  async setThinkingLevel(level: ThinkingLevel, options?: CommandOptions): Promise<void> {
    await this.#apply("setThinkingLevel", { ...this.#target(options), level });
  }

  /** Moves an idle session to another directory on the server. */
  async setDirectory(cwd: string, options?: CommandOptions): Promise<void> {
    await this.#apply("setDirectory", { ...this.#target(options), cwd });
  }

  async rename(name: string, options?: CommandOptions): Promise<void> {
    await this.#apply("rename", { ...this.#target(options), name });
  }

  /** Adds a page to the start of `view.items`. Resolves with whether there is more. */
  async loadOlder(): Promise<boolean> {
    await this.#replica.loadOlder();
    return this.view.hasOlder;
  }

  /** The bytes behind a reference, such as an image's `data`. */
  fetch(reference: Reference): Promise<Uint8Array<ArrayBuffer>> {
    return this.#replica.read(reference);
  }

  /** The whole text of a block, fetched only if the block has just its start. */
  async fullText(block: { text: string; full?: Reference }): Promise<string> {
    return block.full ? decodeText(await this.fetch(block.full)) : block.text;
  }

  /** Resolves when the agent is idle, the queue is empty or paused, and the view has nothing left to fetch. */
  settled(): Promise<void> {
    return this.#replica.until(() => {
      if (this.#detached) throw this.#detached;
      const { confirmed, phase, queue, paused } = this.view;
      return confirmed && phase === "idle" && (queue.length === 0 || paused !== null) && this.#replica.unfinished === 0;
    });
  }

  /** Stops watching. The agent goes on. */
  detach(): void {
    if (this.#detached) return;
    this.#detached = new PierError("closed", "The session was detached. Attach it again.");
    this.#release();
    this.#replica.listeners.notify();
  }

  async #submit(mode: PromptMode, text: string, options: PromptOptions | undefined): Promise<{ id: string }> {
    const params = { ...this.#target(options), text, images: options?.images };
    const submission = this.#apply(mode, params);
    this.#submissions.add(submission);
    try {
      return { id: (await submission).id };
    } finally {
      this.#submissions.delete(submission);
    }
  }

  #target(options: CommandOptions | undefined): { session: string; key: string } {
    return { session: this.id, key: options?.key ?? newKey() };
  }

  /** Sends a command, and waits until the view shows its effect. */
  async #apply<Name extends Changing>(command: Name, params: Params<Name>): Promise<Result<Name>> {
    if (this.error) throw this.error;
    // The command has taken effect, even if the view stops before it can show that.
    const shown = ({ revision }: Applied): Promise<void> => this.#replica.reach(revision).catch(() => {});
    return this.#replica.track(this.#outbox.send(command, params, (answer) => shown(answer as Applied)));
  }
}
