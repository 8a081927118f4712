/** An attached session: what it shows, and what can be done to it. */

import type { Attachment, ChatLayer, Image, Params, Result } from "../protocol/commands.ts";
import type { Answer, Notification, Panel } from "../protocol/dialogs.ts";
import { PierError } from "../protocol/errors.ts";
import type { SlashCommand, TreeNode } from "../protocol/finding.ts";
import type { Item, Reference } from "../protocol/items.ts";
import { LIMITS, TIMING } from "../protocol/limits.ts";
import type { Presence, Role } from "../protocol/people.ts";
import type { Approvals, PromptMode, Snapshot, ThinkingLevel } from "../protocol/snapshot.ts";
import { decodeText } from "../protocol/text.ts";
import type { Restore, Restored, RestorePreview } from "../protocol/workspace/undo.ts";
import type { WorktreeStatus } from "../protocol/workspace/worktrees.ts";
import { Emitter, type Unsubscribe } from "./emitter.ts";
import type { StoredOutbox } from "./outbox.ts";
import { complete, isIncomplete } from "./references.ts";
import type { Replica, View } from "./replica.ts";
import type { Requests } from "./requests.ts";
import { type CommandOptions, SessionCommands } from "./session-commands.ts";
import { Files } from "./workspace/files.ts";
import type { RestoreOptions, RewindOptions } from "./workspace/restores.ts";
import { SessionSandbox } from "./workspace/sandbox.ts";
import type { AttachedTerminals } from "./workspace/terminal.ts";
import { Terminals } from "./workspace/terminals.ts";

export interface PromptOptions extends CommandOptions {
  images?: Image[] | undefined;
  /** Files of any kind. The server keeps them, and adds their paths to the prompt's text. */
  files?: Attachment[] | undefined;
  /** If one of the user's extensions has failed to load, a dialog asks whether to run the prompt without it. */
  askIfExtensionsFail?: boolean | undefined;
}

export class Session {
  readonly id: string;
  readonly files: Files;
  readonly terminals: Terminals;
  readonly sandbox: SessionSandbox;
  readonly #replica: Replica;
  readonly #requests: Requests;
  readonly #commands: SessionCommands;
  readonly #emitter = new Emitter();
  readonly #release: () => void;
  #detached: PierError | undefined;
  #typingSince: number | undefined;

  /** @internal */
  constructor(
    replica: Replica,
    requests: Requests,
    outbox: StoredOutbox,
    terminals: AttachedTerminals,
    release: () => void,
  ) {
    this.id = replica.id;
    this.#replica = replica;
    this.#requests = requests;
    this.#commands = new SessionCommands(replica, outbox, () => this.error);
    this.terminals = new Terminals(this.id, this.#commands, terminals);
    this.files = new Files(this.id, requests);
    this.sandbox = new SessionSandbox(this.id, this.#commands, requests);

    const current = (): unknown[] => [replica.view, replica.asides, replica.role, replica.error];
    let drawn = current();
    const unsubscribe = replica.emitter.subscribe(() => {
      if (current().every((part, index) => part === drawn[index])) return;
      drawn = current();
      this.#emitter.notify();
    });
    this.#release = () => {
      unsubscribe();
      release();
    };
  }

  /** The latest snapshot from the server. Progress never changes it. */
  get snapshot(): Snapshot {
    return this.#replica.snapshot;
  }

  get view(): View {
    return this.#replica.view;
  }

  /** This client's role in this session. A member's differs from one session to the next. */
  get role(): Role {
    return this.#replica.role;
  }

  get presence(): Presence {
    return this.#replica.asides.presence;
  }

  /** The status lines and widgets of the session's extensions. */
  get panel(): Panel {
    return this.#replica.asides.panel;
  }

  /** The newest notifications from the session's extensions. */
  get notifications(): readonly Notification[] {
    return this.#replica.asides.notifications;
  }

  /** The id of a session that an extension has created and wants the person to continue in. */
  get movedTo(): string | null {
    return this.#replica.asides.movedTo;
  }

  /** Why the session no longer updates: it was deleted or detached, or the client is closed. */
  get error(): PierError | undefined {
    return this.#detached ?? this.#replica.error;
  }

  /** Calls `listener` whenever any of the above has changed. */
  readonly subscribe: (listener: () => void) => Unsubscribe = this.#emitter.subscribe;

  /** Starts a run, or rejects with `busy` if a run is in progress. Resolves with the prompt's id once it is stored. */
  prompt(text: string, options?: PromptOptions): Promise<{ id: string }> {
    return this.#submit("prompt", text, options);
  }

  /** Gives the agent a prompt after the tool calls of its current turn. If the agent is idle, starts a run. */
  steer(text: string, options?: PromptOptions): Promise<{ id: string }> {
    return this.#submit("steer", text, options);
  }

  /** Runs after the current run and the prompts that are already queued. */
  followUp(text: string, options?: PromptOptions): Promise<{ id: string }> {
    return this.#submit("followUp", text, options);
  }

  /**
   * Sends a prompt in place of an earlier prompt, on a new branch. Without `images`, the earlier prompt's images are
   * kept.
   */
  async edit(item: string, text: string, options?: PromptOptions): Promise<{ id: string }> {
    const params = { ...this.#commands.target(options), item, ...promptParams(text, options) };
    return { id: await this.#commands.start(this.#commands.apply("edit", params)) };
  }

  /** The whole of a prompt that is in the queue. */
  readQueued(id: string): Promise<Result<"readQueued">> {
    return this.#requests.send("readQueued", { session: this.id, id });
  }

  /**
   * Changes the text of a queued prompt. The prompt keeps its place, mode and images, and a paused queue stays paused.
   */
  async editQueued(id: string, text: string, options?: CommandOptions): Promise<void> {
    await this.#commands.apply("editQueued", { ...this.#commands.target(options), id, text });
  }

  async removeQueued(id: string, options?: CommandOptions): Promise<void> {
    await this.#commands.apply("removeQueued", { ...this.#commands.target(options), id });
  }

  /** Stops the run that the view shows, and pauses the queue. A later run is left alone. */
  async abort(): Promise<void> {
    // The caller may mean the run that an unanswered prompt is about to start, so wait for those answers.
    if (!this.snapshot.run) await Promise.allSettled(this.#commands.submissions);
    const { run } = this.snapshot;
    if (run) await this.#commands.apply("abort", { session: this.id, run });
  }

  /** Lifts a pause: finishes a turn that was interrupted, and runs the queue. */
  async resume(options?: CommandOptions): Promise<void> {
    await this.#commands.apply("resume", this.#commands.target(options));
  }

  /** Asks the model again for the newest reply, `item`, which failed or was empty. */
  async retry(item: string, options?: CommandOptions): Promise<void> {
    await this.#commands.apply("retry", { ...this.#commands.target(options), item });
  }

  /** Rejects with `already_answered` if somebody else was first. */
  async answer(dialog: string, answer: Answer, options?: CommandOptions): Promise<void> {
    await this.#commands.apply("answer", { ...this.#commands.target(options), dialog, answer });
  }

  /** Runs a command as pi's `!` does, or with `exclude` as its `!!`. Resolves once it has started. */
  async shell(command: string, options?: CommandOptions & { exclude?: boolean }): Promise<{ id: string }> {
    return {
      id: (
        await this.#commands.apply("shell", { ...this.#commands.target(options), command, exclude: options?.exclude })
      ).id,
    };
  }

  async abortShell(id: string): Promise<void> {
    await this.#commands.apply("abortShell", { session: this.id, id });
  }

  /** Resolves when the compaction is over. A failure is reported in the transcript. */
  compact(options?: CommandOptions & { instructions?: string }): Promise<void> {
    return this.#commands.finish(this.#commands.apply("compact", { ...options, ...this.#commands.target(options) }));
  }

  /**
   * Moves the head to `item` or, with `tip`, to the descendant of `item` where the session last was. Resolves when the
   * move is over.
   */
  navigate(item: string, options?: CommandOptions & { tip?: boolean; summarize?: boolean }): Promise<void> {
    return this.#commands.finish(
      this.#commands.apply("navigate", { ...options, ...this.#commands.target(options), item }),
    );
  }

  /** What rewinding the files to just before the prompt `item` would do. */
  previewRewind(item: string): Promise<RestorePreview> {
    return this.#requests.send("previewRewind", { session: this.id, item });
  }

  /** Puts the files, the conversation or both back to just before the prompt `item`. */
  rewind(item: string, options?: RewindOptions): Promise<Restored> {
    return this.#commands.finishAny(
      this.#commands.apply("rewind", { ...options, ...this.#commands.target(options), item }),
    );
  }

  /** The rewinds, discards and undos that can still be undone, the newest first. */
  async restores(): Promise<Restore[]> {
    return (await this.#requests.send("restores", { session: this.id })).restores;
  }

  previewUndo(id: string): Promise<RestorePreview> {
    return this.#requests.send("previewUndo", { session: this.id, id });
  }

  /** Undoes a rewind, a discard or another undo. */
  undo(id: string, options?: RestoreOptions): Promise<Restored> {
    return this.#commands.finishAny(
      this.#commands.apply("undo", { ...options, ...this.#commands.target(options), id }),
    );
  }

  /** Call this at each keystroke. The typing indicator expires a few seconds after the last call. */
  setTyping(typing: boolean): void {
    const since = this.#typingSince;
    if (typing ? since !== undefined && Date.now() - since < TIMING.typingMs / 2 : since === undefined) return;
    this.#typingSince = typing ? Date.now() : undefined;
    this.#requests.mention("typing", { session: this.id, typing });
  }

  /** @param model "provider/id", or an id that only one provider has. */
  async setModel(model: string, options?: CommandOptions): Promise<void> {
    await this.#commands.apply("setModel", { ...this.#commands.target(options), model });
  }

  async setThinkingLevel(level: ThinkingLevel, options?: CommandOptions): Promise<void> {
    await this.#commands.apply("setThinkingLevel", { ...this.#commands.target(options), level });
  }

  /** Moves an idle session to another directory on the server. */
  async setDirectory(cwd: string, options?: CommandOptions): Promise<void> {
    await this.#commands.apply("setDirectory", { ...this.#commands.target(options), cwd });
  }

  async rename(name: string, options?: CommandOptions): Promise<void> {
    await this.#commands.apply("rename", { ...this.#commands.target(options), name });
  }

  /** Also forgets the tools that were allowed for the session. */
  async setApprovals(approvals: Approvals, options?: CommandOptions): Promise<void> {
    await this.#commands.apply("setApprovals", { ...this.#commands.target(options), approvals });
  }

  /** @param spendingCap In US dollars, or null for none. */
  async setSpendingCap(spendingCap: number | null, options?: CommandOptions): Promise<void> {
    await this.#commands.apply("setSpendingCap", { ...this.#commands.target(options), spendingCap });
  }

  /** Sets whether the project's `.pi/` may load: for this session or, with `remember`, as pi's saved decision. */
  async setTrust(trusted: boolean, options?: CommandOptions & { remember?: boolean }): Promise<void> {
    await this.#commands.apply("setTrust", { ...options, ...this.#commands.target(options), trusted });
  }

  async archive(archived = true, options?: CommandOptions): Promise<void> {
    await this.#commands.apply("archive", { ...this.#commands.target(options), archived });
  }

  /** Ends a terminal's hold. Whatever that terminal still does is kept as another branch. */
  async takeOver(options?: CommandOptions): Promise<void> {
    await this.#commands.apply("takeOver", this.#commands.target(options));
  }

  /** Says where to go on, when the snapshot has an `otherBranch`. */
  async chooseBranch(branch: "current" | "other", options?: CommandOptions): Promise<void> {
    await this.#commands.apply("chooseBranch", { ...this.#commands.target(options), branch });
  }

  /** What is uncommitted or unmerged in the session's worktree. */
  worktreeStatus(): Promise<WorktreeStatus> {
    return this.#requests.send("worktree", { session: this.id });
  }

  /**
   * Saves what is not committed on a branch, whose name it resolves with, and removes the worktree. Without `force`, it
   * rejects with `unsaved` if anything cannot be saved, such as an ignored file.
   */
  async removeWorktree(options?: CommandOptions & { force?: boolean }): Promise<{ saved: string | null }> {
    return {
      saved: (await this.#commands.apply("removeWorktree", { ...options, ...this.#commands.target(options) })).saved,
    };
  }

  /** Makes a removed worktree again, with the files that were saved. */
  async restoreWorktree(options?: CommandOptions): Promise<void> {
    await this.#commands.apply("restoreWorktree", this.#commands.target(options));
  }

  /** Reads pi's settings, extensions and skills again. */
  async reload(options?: CommandOptions): Promise<void> {
    await this.#commands.apply("reload", this.#commands.target(options));
  }

  /** Reads one page of a layer that a chat conversation stores beside its session, the newest first. */
  readChat(layer: ChatLayer, options: { before?: number | undefined } = {}): Promise<Result<"readChat">> {
    return this.#requests.send("readChat", { ...options, session: this.id, layer });
  }

  /** In a chat conversation, sends again the replies that could not be delivered. */
  async redeliver(options?: CommandOptions): Promise<void> {
    await this.#commands.apply("redeliver", this.#commands.target(options));
  }

  /** What can follow a slash in a prompt. */
  async commands(): Promise<SlashCommand[]> {
    return (await this.#requests.send("commands", { session: this.id })).commands;
  }

  /** One page of the items of all branches, in the order in which they were made. */
  tree(options: { cursor?: string | undefined } = {}): Promise<Result<"tree">> {
    return this.#requests.send("tree", { ...options, session: this.id });
  }

  /**
   * Returns a group for each item that has alternatives on other branches: the item and its alternatives, the oldest
   * first.
   */
  async siblings(items: readonly string[]): Promise<TreeNode[][]> {
    const groups: TreeNode[][] = [];
    for (let start = 0; start < items.length; start += LIMITS.pageItems) {
      const some = items.slice(start, start + LIMITS.pageItems);
      groups.push(...(await this.#requests.send("siblings", { session: this.id, items: some })).groups);
    }
    return groups;
  }

  /**
   * Reads the page of items that ends with `from` or, with `newer`, starts with it. `from` may be on any branch. The
   * view does not change.
   */
  async history(from: string, options: { newer?: boolean } = {}): Promise<Item[]> {
    const { items } = await this.#requests.send("history", { ...options, session: this.id, from });
    return Promise.all(items.map((item) => (isIncomplete(item) ? complete(item, this.#replica.read) : item)));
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

  /** Stops watching the session. The agent keeps running. */
  detach(): void {
    if (this.#detached) return;
    this.#detached = new PierError("closed", "The session was detached. Attach it again.");
    this.#release();
    this.#replica.emitter.notify();
  }

  async #submit(mode: PromptMode, text: string, options: PromptOptions | undefined): Promise<{ id: string }> {
    const params = { ...this.#commands.target(options), ...promptParams(text, options) };
    return { id: await this.#commands.start(this.#commands.apply(mode, params)) };
  }
}

function promptParams(text: string, options: PromptOptions = {}): Omit<Params<"prompt">, "session"> {
  const { images, files, askIfExtensionsFail } = options;
  // An older server refuses a field that it does not know, even an empty one.
  return { text, images, askIfExtensionsFail, ...(files?.length && { files }) };
}
