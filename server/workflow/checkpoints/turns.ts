/** Takes a checkpoint before each prompt's first tool call, and another when its run is over. */

import { existsSync } from "node:fs";
import { messageOf, PierError } from "../../../protocol/errors.ts";
import { settlesWithin } from "../../common/clock.ts";
import type { PierEntry } from "../../common/entries.ts";
import { newId } from "../../common/ids.ts";
import type { StoredView } from "../../session/index.ts";
import { headOf } from "../../workspace/checkpoints/head.ts";
import type { Omission, Place } from "../../workspace/checkpoints/store.ts";
import type { Taken } from "../../workspace/checkpoints/take.ts";
import { overlap, type Running } from "../running.ts";
import type { CheckpointDeps } from "./deps.ts";
import { changeLog, closeAbandoned, isOpen, type Log, readLog } from "./log.ts";
import { failureNotice, omissionsNotice } from "./notices.ts";
import { findBack, hasActed } from "./prompts.ts";
import type { Stores } from "./stores.ts";

/** `end` is shorter, since a run that is being stopped must end within five seconds. */
export const WAIT_MS = { firstTool: 5000, end: 3000 };

/** Finding out again that a directory is too large would hold up every turn. */
const REFUSAL_MS = 10 * 60_000;

/** A run that has asked for tools. */
interface ToolRun {
  place: Place;
  prompt: string | undefined;
  /** Resolves when the tools of `prompt` may go ahead. */
  ready: Promise<void>;
  /** The id of the turn in the log that has no `after` yet. */
  turn?: string | undefined;
  /** Another session's tools, or a person's shell, have worked in the same directory during this run. */
  shared: boolean;
  /** What the run's first checkpoint left out. */
  omitted: Omission[];
  notices: PierEntry[];
}

export class Turns {
  private readonly runs = new Map<string, ToolRun>();
  /** By directory. `told` holds the sessions that have heard of the failure. */
  private readonly failures = new Map<string, { error: unknown; until: number; told: Set<string> }>();

  constructor(
    private readonly deps: CheckpointDeps,
    private readonly stores: Stores,
    private readonly running: Pick<Running, "whenFree">,
  ) {}

  /** The id of the session's turn that is under way. */
  turnOf(session: string): string | undefined {
    return this.runs.get(session)?.turn;
  }

  /**
   * A directory's first checkpoint copies all its files. This starts that work early, while the agent loads and the model
   * thinks, so that the first tool waits only for what is left.
   */
  prepare(root: string): void {
    const place = this.stores.placeOf(root);
    if (existsSync(place.store)) return;
    this.stores.withCheckpoint(place, async () => {}).catch((error: unknown) => this.failed(place, error));
  }

  beforeTools(view: StoredView, root: string, prompt: string | undefined): Promise<void> {
    const known = this.runs.get(view.session.id);
    if (known && known.prompt === prompt) return known.ready;
    const run = known ?? this.add(view.session.id, root);
    run.prompt = prompt;
    run.ready = this.beginTurn(view, run);
    return run.ready;
  }

  /** Takes the run's last checkpoint, and resolves with what the session should be told. Never rejects. */
  async end(session: string): Promise<PierEntry[]> {
    const run = this.runs.get(session);
    if (!run) return [];
    this.runs.delete(session);
    let late = false;
    const ending = run.ready
      .then(async () => {
        if (run.turn === undefined) return;
        await this.stores.withCheckpoint(run.place, (taken) =>
          changeLog(run.place, session, (log) => this.endTurn(run, log, taken, late)),
        );
      })
      .catch((error: unknown) => this.deps.log.warn({ session, err: error }, "could not take a checkpoint"))
      .finally(() => this.setTurn(run, undefined));
    late = !(await settlesWithin(this.deps.clock, WAIT_MS.end, ending));
    return run.notices.splice(0);
  }

  /** For a person who is about to change the directory by hand, before the session's first turn. Never rejects. */
  async markStart(view: StoredView, root: string): Promise<void> {
    const { id } = view.session;
    const place = this.stores.placeOf(root);
    const mark = async (): Promise<void> => {
      if (this.refusalFor(place) || !(await this.isAtStart(view, place))) return;
      await this.stores.withCheckpoint(place, ({ checkpoint }) =>
        changeLog(place, id, (log) => {
          log.start ??= { checkpoint, time: this.deps.clock.now() };
        }),
      );
    };
    await settlesWithin(
      this.deps.clock,
      WAIT_MS.end,
      mark().catch((error: unknown) => this.failed(place, error)),
    );
  }

  /** Notes that somebody else is at work in a directory. Returns whether any run is using tools there. */
  markShared(root: string): boolean {
    const runs = [...this.runs.values()].filter((run) => overlap(run.place.root, root));
    for (const run of runs) run.shared = true;
    return runs.length > 0;
  }

  private add(session: string, root: string): ToolRun {
    const place = this.stores.placeOf(root);
    const shared = this.markShared(root);
    const run = { place, prompt: undefined, ready: Promise.resolve(), shared, omitted: [], notices: [] };
    this.runs.set(session, run);
    return run;
  }

  private async beginTurn(view: StoredView, run: ToolRun): Promise<void> {
    const { place, turn: previous } = run;
    const wait = new AbortController();
    const taking = this.takeFirst(view, run, wait.signal).catch((error: unknown) => {
      const { told } = this.failed(place, error);
      if (!wait.signal.aborted && !told.has(view.session.id)) run.notices.push(failureNotice(messageOf(error)));
      told.add(view.session.id);
    });
    if ((await settlesWithin(this.deps.clock, WAIT_MS.firstTool, taking)) || run.turn !== previous) return;
    // The checkpoint goes on, so that the next one finds the files already stored.
    wait.abort();
    run.notices.push(failureNotice(`it took longer than ${WAIT_MS.firstTool / 1000} seconds`));
  }

  /** @param late Aborted when the tools have gone ahead, after which a checkpoint may hold some of their changes. */
  private async takeFirst(view: StoredView, run: ToolRun, late: AbortSignal): Promise<void> {
    const { store, clock } = this.deps;
    const { session, state } = view;
    const { place } = run;
    const refusal = this.refusalFor(place);
    if (refusal) throw refusal;
    // A run that resumes a turn has stored no prompt of its own.
    const prompt = run.prompt ?? (await findBack(store, session.id, state.head, ({ kind }) => kind === "user"))?.id;
    // Reading the transcript can take as long as the checkpoint, so the two overlap.
    const checking = this.isAtStart(view, place);
    checking.catch(() => {});
    await this.running.whenFree(place.root);

    await this.stores.withCheckpoint(place, async (taken) => {
      const { checkpoint: before, project } = taken;
      const [isFirst, commit] = await Promise.all([checking, headOf(place.root, project)]);
      const turn = { kind: "turn", id: newId(), time: clock.now(), prompt, commit, before } as const;
      this.failures.delete(place.root);
      if (late.aborted) return;
      const previous = run.turn;
      if (previous === undefined) run.omitted = taken.omitted;
      this.setTurn(run, turn.id);
      await changeLog(place, session.id, (log) => {
        this.endTurn({ ...run, turn: previous }, log, taken, false);
        closeAbandoned(log, before);
        log.start ??= isFirst ? { checkpoint: before, time: turn.time } : null;
        log.steps.push(turn);
      });
    });
  }

  /** Whether a checkpoint that is taken now shows the directory as it was before the session first changed it. */
  private async isAtStart(view: StoredView, place: Place): Promise<boolean> {
    const { start } = await readLog(place, view.session.id);
    return start === undefined && !(await hasActed(this.deps.store, view));
  }

  /** @param late The run was over some time before the checkpoint. */
  private endTurn(run: ToolRun, log: Log, { checkpoint, omitted }: Taken, late: boolean): void {
    const turn = log.steps.find((step) => step.id === run.turn && isOpen(step));
    if (!turn) return;
    Object.assign(turn, { after: checkpoint, uncertain: run.shared || late });
    const reported = new Set(log.reportedOmissions);
    const all = new Map([...run.omitted, ...omitted]);
    const news = [...all].filter(([path]) => !reported.has(path));
    if (late || news.length === 0) return;
    log.reportedOmissions = [...all.keys()];
    run.notices.push(omissionsNotice(news));
  }

  private setTurn(run: ToolRun, turn: string | undefined): void {
    const { turnsUnderWay } = this.stores;
    const { store } = run.place;
    const count = (turnsUnderWay.get(store) ?? 0) + Number(turn !== undefined) - Number(run.turn !== undefined);
    if (count > 0) turnsUnderWay.set(store, count);
    else turnsUnderWay.delete(store);
    run.turn = turn;
  }

  private failed({ root }: Place, error: unknown): { told: Set<string> } {
    const last = this.failures.get(root);
    if (last && last.error === error) return last;
    const tooLarge = error instanceof PierError && error.code === "too_large";
    const told = last && messageOf(last.error) === messageOf(error) ? last.told : new Set<string>();
    const failure = { error, until: tooLarge ? this.deps.clock.now() + REFUSAL_MS : 0, told };
    this.failures.set(root, failure);
    return failure;
  }

  private refusalFor({ root }: Place): unknown {
    const failure = this.failures.get(root);
    return failure && this.deps.clock.now() < failure.until ? failure.error : undefined;
  }
}
