/** Loads the rest of this folder when an account is first needed, so that one person alone never pays for it. */

import { PierError } from "../../protocol/errors.ts";
import type { Accounts } from "./accounts.ts";
import type { Deps } from "./deps.ts";
import type { AccountSettings, SignOnSettings } from "./settings.ts";
import type { SignOn } from "./sign-on.ts";

export type { Accounts };

export class LazyAccounts {
  private loading: Promise<Accounts> | undefined;
  private loadingSignOn: Promise<SignOn> | undefined;

  constructor(
    private readonly settings: AccountSettings,
    private readonly deps: Deps,
  ) {}

  get signOn(): SignOnSettings | undefined {
    return this.settings.signOn;
  }

  load(): Promise<Accounts> {
    this.loading ??= import("./accounts.ts").then(({ Accounts }) => new Accounts(this.settings, this.deps));
    return this.loading;
  }

  async loadSignOn(): Promise<SignOn> {
    const { signOn } = this;
    if (!signOn) throw new PierError("not_found", "This server has no single sign-on. Ask an admin for a link.");
    this.loadingSignOn ??= import("./sign-on.ts").then(async ({ SignOn }) => {
      return new SignOn(signOn, this.deps, (await this.load()).signIns);
    });
    return this.loadingSignOn;
  }

  /** Applies whatever has changed in the store to this node's connections and sessions. */
  async recheck(): Promise<void> {
    await (await this.loading)?.enforcer.recheck();
  }

  /** Like `recheck`, once the command that is under way has been answered. */
  recheckSoon(): void {
    void this.loading?.then(({ enforcer }) => enforcer.recheckSoon());
  }

  async close(): Promise<void> {
    await (await this.loading)?.enforcer.close();
  }
}
