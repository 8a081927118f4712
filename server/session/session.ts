/**
 * What the rest of the server can do with one session.
 *
 * The methods that go through `admission` run one at a time. The others, such as `abort` and `answer`, act at once,
 * because they must work while another command is slow. While a terminal holds the session, what pi has to do is
 * forwarded to that terminal, and whatever needs an agent of the server's is refused.
 */

import type { Answer, Panel } from "../../protocol/dialogs.ts";
import { PierError } from "../../protocol/errors.ts";
import type { SlashCommand } from "../../protocol/finding.ts";
import type { SnapshotMessage } from "../../protocol/messages.ts";
import type { Actor } from "../../protocol/people.ts";
import type { Approvals, OpenTerminal, PromptMode, ThinkingLevel } from "../../protocol/snapshot.ts";
import type { Cancel } from "../common/clock.ts";
import type { Directories } from "../common/directories.ts";
import type { PierEntry } from "../common/entries.ts";
import type { OwnerLimits } from "../common/owner-limits.ts";
import type { Adjustment, Departure, Inquiry } from "../common/port/pi-rpc.ts";
import type { Addition } from "../common/port/to-agent.ts";
import type { Listener } from "../common/session-events.ts";
import type { Prompt, Receipt, RecordsChange, SessionState } from "../common/state.ts";
import type { Chore, Tuning } from "../common/work.ts";
import { type Command, type Keyed, type Receipts, UNKEYED } from "../store/receipts.ts";
import type { Admission, Admitted } from "./commands/admission.ts";
import * as answers from "./commands/answers.ts";
import * as chores from "./commands/chores.ts";
import type { Outcome } from "./commands/listening.ts";
import * as listening from "./commands/listening.ts";
import { mergeFile } from "./commands/merge-file.ts";
import type { Parts } from "./commands/parts.ts";
import { tidyName } from "./commands/prompt-checks.ts";
import * as prompts from "./commands/prompts.ts";
import { awaitResult, type ResultQuery, type SearchTurn } from "./commands/results.ts";
import * as settings from "./commands/settings.ts";
import type { Room } from "./live/room.ts";
import { Outside } from "./outside/outside.ts";
import type { SessionFile } from "./port/jobs.ts";
import type { ResultReport } from "./results/report.ts";
import { snapshotOf } from "./snapshot.ts";

export class Session {
  readonly id: string;
  readonly outside: Outside;

  constructor(
    private readonly parts: Parts,
    private readonly admission: Admission,
    private readonly receipts: Receipts,
    /** Where viewers attach. */
    readonly room: Room,
  ) {
    this.id = parts.id;
    this.outside = new Outside(parts, admission, receipts);
  }

  /** The revision that shows everything that has happened so far. */
  get revision(): number {
    return this.room.revision;
  }

  get state(): Readonly<SessionState> {
    return this.parts.stored.state;
  }

  get panel(): Panel {
    return this.parts.live.display.shown;
  }

  /** Whether the session's directory was missing or not allowed at the last check. */
  get lacksDirectory(): boolean {
    return this.parts.directory.problem !== null;
  }

  /** Undefined for a session of the owner token's. */
  get limits(): OwnerLimits | undefined {
    return this.parts.stored.limits;
  }

  /** Where the session may run. */
  get directories(): Directories {
    return this.parts.directory.allowed;
  }

  /** A snapshot and the newest items, for a caller that asks once and does not attach. */
  read(): Omit<SnapshotMessage, "type"> {
    const { state, page, live } = snapshotOf(this.parts);
    const snapshot = { ...state, revision: this.revision, live: live.map((item) => item.sent()) };
    return { snapshot, items: page.after(null) };
  }

  /** Throws `held` while pi's own terminal holds the session. */
  assertNotHeld(): void {
    this.parts.stored.assertNotHeld();
  }

  /** Resolves with the real path of the session's directory, or rejects with `bad_directory`. */
  async checkDirectory(): Promise<string> {
    const { directory, stored } = this.parts;
    stored.assertNotHeld();
    // The project may have gained or lost its `.pi/`.
    void directory.refreshTrust();
    return directory.check();
  }

  /** Call this before a person gets a shell in the session's directory. Resolves with the directory's real path. */
  async prepareShell(): Promise<string> {
    const { deps, stored, directory } = this.parts;
    stored.assertNotHeld();
    const root = await directory.check();
    await deps.directoryHooks.beforeShell(stored, root);
    this.admission.assertOpen();
    return root;
  }

  /** A session that has terminals stays in memory, and in a cluster on its node. */
  showTerminals(terminals: OpenTerminal[]): void {
    this.parts.live.showTerminals(terminals);
  }

  /** Part of an open dialog's text. Undefined if no open dialog has this id. */
  dialogChunk(dialog: string, offset: number): Uint8Array | undefined {
    return this.parts.live.dialogs.chunk(dialog, offset);
  }

  listen(listener: Listener): Promise<Cancel> {
    return listening.listen(this.parts, listener);
  }

  inquire(inquiry: Inquiry): Promise<string[]> {
    return listening.inquire(this.parts, inquiry);
  }

  async outcomeOf(prompt: string): Promise<Outcome | null> {
    // An interrupted run has no outcome until it is recovered. Admitting any command, even an empty one, recovers it.
    await this.admission.run(async () => {});
    return listening.outcomeOf(this.parts, prompt);
  }

  result(query: ResultQuery, inTurn: SearchTurn): Promise<ResultReport> {
    return awaitResult(this.parts, this.admission, query, inTurn);
  }

  /**
   * Resolves with the prompt's id in the queue.
   * @param prepare Runs first, in the command's turn, unless the command has taken effect before.
   */
  prompt(
    command: Command,
    mode: PromptMode,
    content: Omit<Prompt, "id" | "by">,
    prepare?: () => Promise<void>,
  ): Promise<string> {
    return this.admission.once(command, async (admitted) => {
      await prepare?.();
      return prompts.submit(admitted, mode, { ...content, by: command.by });
    });
  }

  editQueued(command: Command, id: string, text: string): Promise<void> {
    return this.admission.change(command, (admitted) => prompts.editQueued(admitted, id, text, command.by));
  }

  removeQueued(command: Keyed, id: string): Promise<void> {
    return this.admission.change(command, (admitted) => prompts.removeQueued(admitted, id));
  }

  resume(command: Keyed): Promise<void> {
    return this.admission.change(command, prompts.resume);
  }

  resumeUnattended(interruptedSince: number): Promise<void> {
    return this.admission.run((admitted) => prompts.resumeUnattended(admitted, interruptedSince));
  }

  retry(command: Keyed, item: string): Promise<void> {
    return this.admission.change(command, (admitted) => prompts.retry(admitted, item));
  }

  /** Resolves with the run's id. */
  startChore(command: Keyed, chore: Chore): Promise<string> {
    if (this.state.hold && chore.type === "compact") return this.outside.forward(command, chore);
    return this.admission.once(command, (admitted) => chores.startChore(admitted, chore));
  }

  /** Resolves with the id of the command's live item. */
  startShell(command: Command, text: string, exclude: boolean): Promise<string> {
    return this.admission.once(command, (admitted) =>
      chores.startShell(admitted, { command: text, exclude, by: command.by }),
    );
  }

  /** Like `startShell`, for a command that prepares the directory. A run that starts meanwhile waits for it. */
  startSetUp(command: Command, text: string): Promise<string> {
    return this.admission.once(command, (admitted) =>
      chores.startShell(admitted, { command: text, exclude: false, by: command.by }, true),
    );
  }

  /** Stores a notice for the reader, and with it the receipt of a command that did not go through admission. */
  note(notice: PierEntry, receipt?: Receipt): Promise<void> {
    return this.admission.run((admitted) => admitted.append([notice], () => ({ receipt })));
  }

  /** Resolves when the run has ended. Does nothing if `run` is not the current one. */
  async abort(run: string, by: Actor): Promise<void> {
    if (this.state.hold) await this.outside.forward({ ...UNKEYED, by }, { type: "abort", run });
    else await this.parts.runner.abort(run, by);
  }

  /** Does nothing if the shell command has already ended. */
  async abortShell(id: string): Promise<void> {
    const { handle } = this.parts.runner;
    if (handle?.runningShell !== id) return;
    if (handle.isOpen) await handle.request("abortShell", {});
    else handle.abandon(new PierError("busy", "The command was stopped while the agent was starting."));
  }

  abortRetry(): void {
    this.parts.runner.handle?.notify({ type: "abortRetry" });
  }

  async answer(command: Command, dialog: string, given: Answer): Promise<void> {
    if (this.state.hold) {
      const answer = this.parts.live.dialogs.check(dialog, given);
      return void (await this.outside.forward(command, { type: "answer", dialog, answer }));
    }
    await this.receipts.once(this.id, command, async (receiptFor) => {
      await answers.answer(this.parts, { dialog, given, by: command.by }, receiptFor(""));
      return "";
    });
  }

  /**
   * Here and in `permits`, only loading the agent goes through admission. The request does not, since an extension may
   * open a dialog, which would hold up every other command.
   */
  async slashCommands(): Promise<SlashCommand[]> {
    if (this.state.hold) return this.outside.slashCommands();
    const handle = await this.admission.run((admitted) => admitted.loadAgent());
    return handle.request("slashCommands", {});
  }

  /** Asks the extensions whether somebody may leave this session for another. */
  async permits(departure: Departure): Promise<boolean> {
    // A session that cannot run has no extensions to object.
    const handle = await this.admission.run((admitted) => admitted.loadAgent()).catch(() => undefined);
    return handle?.request("permits", { departure }) ?? true;
  }

  async setModel(command: Keyed, model: string): Promise<void> {
    if (this.state.hold) await this.outside.forward(command, { type: "setModel", model });
    else await this.admission.change(command, (admitted) => settings.setModel(admitted, model));
  }

  async setThinkingLevel(command: Keyed, level: ThinkingLevel): Promise<void> {
    if (this.state.hold) await this.outside.forward(command, { type: "setThinkingLevel", level });
    else await this.admission.change(command, (admitted) => settings.setThinkingLevel(admitted, level));
  }

  adjust(adjustment: Adjustment): Promise<string> {
    return this.admission.run((admitted) => settings.adjust(admitted, adjustment));
  }

  tune(changes: Tuning): Promise<void> {
    return this.admission.run((admitted) => settings.tune(admitted, changes));
  }

  async rename(command: Keyed, name: string): Promise<void> {
    if (this.state.hold) await this.outside.forward(command, { type: "rename", name: tidyName(name) });
    else await this.admission.change(command, (admitted) => settings.rename(admitted, name));
  }

  setApprovals(command: Command, approvals: Approvals): Promise<void> {
    return this.admission.change(command, (admitted) => answers.setApprovals(admitted, approvals, command.by));
  }

  choose(command: Keyed, choice: Partial<Pick<SessionState, "spendingCap" | "archived">>): Promise<void> {
    return this.admission.change(command, (admitted) => settings.choose(admitted, choice));
  }

  setDirectory(command: Keyed, path: string): Promise<void> {
    return this.admission.change(command, (admitted) => settings.setDirectory(admitted, path));
  }

  setTrust(command: Keyed, trusted: boolean, remember: boolean): Promise<void> {
    return this.admission.change(command, (admitted) => settings.setTrust(admitted, trusted, remember));
  }

  reload(command: Keyed): Promise<void> {
    return this.admission.change(command, settings.reload);
  }

  mergeFile(file: SessionFile): Promise<Addition> {
    return this.admission.run((admitted) => mergeFile(admitted, file));
  }

  /**
   * Admits a command that is defined outside this folder, such as a chat command. Resolves with the receipt's outcome.
   */
  admit(command: Keyed, effect: (admitted: Admitted) => Promise<string | undefined>): Promise<string> {
    return this.admission.once(command, async (admitted) => (await effect(admitted)) ?? "");
  }

  /** Like `admit`, for a command that may end by starting the chore that `effect` returns. Resolves with its run or "". */
  admitThenStart(command: Keyed, effect: (admitted: Admitted) => Promise<Chore | undefined>): Promise<string> {
    return this.admission.once(command, async (admitted) => {
      const chore = await effect(admitted);
      return chore ? chores.startChore(admitted, chore) : "";
    });
  }

  /** Stores records. They cannot affect a run, so this skips admission, and a tool can call it during a run. */
  storeRecords(plan: (state: SessionState) => RecordsChange | Promise<RecordsChange>): Promise<void> {
    const { stored } = this.parts;
    return stored.commit(() => plan(stored.state));
  }
}
