/** Sends one session's commands, and waits until its view shows their effect. */

import type { CommandName, Params, Result } from "../protocol/commands.ts";
import type { PierError } from "../protocol/errors.ts";
import type { StoredOutbox } from "./outbox.ts";
import type { Replica } from "./replica.ts";
import { newKey } from "./requests.ts";

interface Applied {
  revision: number;
}

/** The commands that answer with the revision that shows their effect. */
type Changing = { [Name in CommandName]: Result<Name> extends Applied ? Name : never }[CommandName];

export interface CommandOptions {
  /** Commands with the same key take effect only once. By default the library generates a key. */
  key?: string | undefined;
}

export class SessionCommands {
  /** The commands that start a run and have no answer yet. */
  readonly submissions = new Set<Promise<unknown>>();

  /** @param error Why the session can take no more commands. */
  constructor(
    private readonly replica: Replica,
    private readonly outbox: StoredOutbox,
    private readonly error: () => PierError | undefined,
  ) {}

  target(options?: CommandOptions): { session: string; key: string } {
    return { session: this.replica.id, key: options?.key ?? newKey() };
  }

  async apply<Name extends Changing>(command: Name, params: Params<Name>): Promise<Result<Name>> {
    const error = this.error();
    if (error) throw error;
    // The command has taken effect, even if the view stops before it can show that.
    const shown = ({ revision }: Applied): Promise<void> => this.replica.reach(revision).catch(() => {});
    return this.replica.track(this.outbox.send(command, params, (answer) => shown(answer as Applied)));
  }

  /** For a command that starts a run. Resolves with the id in its answer. */
  async start(submission: Promise<{ id: string }>): Promise<string> {
    this.submissions.add(submission);
    try {
      return (await submission).id;
    } finally {
      this.submissions.delete(submission);
    }
  }

  /** Like `start`, but resolves when the run is over. */
  async finish(starting: Promise<{ id: string }>): Promise<void> {
    await this.untilOver(await this.start(starting));
  }

  /** For a command that may have started a run. Resolves with its answer when that run is over. */
  async finishAny<Answer extends { run: string | null }>(sending: Promise<Answer>): Promise<Answer> {
    const answer = await sending;
    if (answer.run) await this.untilOver(answer.run);
    return answer;
  }

  private untilOver(run: string): Promise<void> {
    return this.replica.until(() => this.replica.snapshot.run !== run);
  }
}
