/** The attach of the option `firstSession`, which goes out with the `hello` and waits for the caller to ask for it. */

import type { Session } from "./session.ts";

export class FirstSession {
  private attaching: Promise<Session> | undefined;

  constructor(
    private readonly id: string,
    attaching: Promise<Session>,
  ) {
    this.attaching = attaching;
    // A failure is reported to whoever asks for the session.
    attaching.catch(() => {});
  }

  /** Hands the attach over, once. A caller who asks for another session does not want this one, so it is detached. */
  take(id: string): Promise<Session> | undefined {
    if (id !== this.id) this.drop();
    const { attaching } = this;
    this.attaching = undefined;
    return attaching;
  }

  /** Detaches the session, unless it has been taken. */
  drop(): void {
    this.attaching?.then((unwanted) => unwanted.detach()).catch(() => {});
    this.attaching = undefined;
  }
}
