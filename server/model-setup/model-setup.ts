/** Reads and changes this server's pi files through jobs, and holds the one sign-in that can be under way. */

import { hostname } from "node:os";
import pLimit from "p-limit";
import type { Params } from "../../protocol/commands.ts";
import { PierError } from "../../protocol/errors.ts";
import { TIMING } from "../../protocol/limits.ts";
import type { EndpointListing, EndpointTest, ModelSetupActivity, ModelSetupView } from "../../protocol/model-setup.ts";
import { type Cancel, nextTurn } from "../common/clock.ts";
import { shuttingDown } from "../common/errors.ts";
import { newId } from "../common/ids.ts";
import { type Deps, runSetupJob } from "../session/index.ts";
import { SignIn } from "./sign-in.ts";

/** How long the outcome of a sign-in is shown, for a person who was on the provider's page when it ended. */
const OUTCOME_MS = 5 * 60_000;
const KEPT_RECEIPTS = 200;

export class ModelSetup {
  /** Versions are random, so that none from before a restart, or from another node, can match. */
  private version = newId();
  private filesVersion = newId();
  private signIn: SignIn | undefined;
  private cancelDismissal: Cancel | undefined;
  private readonly pollers = new Set<() => void>();
  /** The outcomes of recent commands, by their keys. The store's receipts are not used, since they hash the params. */
  private readonly receipts = new Map<string, Promise<unknown>>();
  private readonly writing = pLimit(1);
  private closed = false;

  constructor(
    private readonly deps: Deps,
    private readonly inCluster: boolean,
  ) {}

  async read(): Promise<ModelSetupView> {
    const view = await runSetupJob(this.deps, "readModelSetup", {}, true);
    return this.inCluster ? { ...view, machine: hostname() } : view;
  }

  async poll(after: string | undefined): Promise<ModelSetupActivity> {
    if (this.closed) throw shuttingDown();
    if (after === this.version) {
      const { promise, resolve } = Promise.withResolvers<void>();
      const cancel = this.deps.clock.after(TIMING.modelSetupPollMs, resolve);
      this.pollers.add(resolve);
      await promise;
      this.pollers.delete(resolve);
      cancel();
      // Changes that come together are sent as one, so that a sign-in that was cancelled is never shown as failed.
      await nextTurn();
    }
    return { version: this.version, filesVersion: this.filesVersion, signIn: this.signIn?.state ?? null };
  }

  /** Asking for the sign-in that is under way joins it, so a second click or a second tab starts nothing. */
  startSignIn({ key, provider, method }: Params<"signInToProvider">): Promise<{ id: string }> {
    return this.once("signIn", key, async () => {
      const current = this.signIn?.state;
      if (current?.status === "running") {
        if (current.provider === provider && current.method === method) return { id: current.id };
        throw new PierError("busy", `A sign-in to ${current.name} is under way. Finish or cancel it first.`);
      }
      const signIn = new SignIn(this.deps, { provider, method }, () => this.signInChanged(signIn));
      this.show(signIn);
      return { id: signIn.state.id };
    });
  }

  answer({ key, id, question, answer }: Params<"answerSignIn">): Promise<void> {
    return this.once("answer", key, async () => {
      if (this.signIn?.state.id === id) return this.signIn.answer(question, answer);
      const elsewhere = this.inCluster ? ", or it is on another node" : "";
      throw new PierError("not_found", `That sign-in has ended${elsewhere}. Start it again.`);
    });
  }

  /** Stops a sign-in that is under way, or dismisses the outcome of one that has ended. */
  async cancel(id: string): Promise<void> {
    const { signIn } = this;
    if (signIn?.state.id !== id) return;
    const wasRunning = signIn.state.status === "running";
    await signIn.stop("The sign-in was cancelled.");
    // Whoever cancelled too late must see that the credential was saved.
    const wasTooLate = wasRunning && signIn.state.status === "done";
    if (this.signIn === signIn && !wasTooLate) this.show(undefined);
  }

  signOut({ key, provider }: Params<"signOutOfProvider">): Promise<void> {
    return this.write("signOut", key, () => runSetupJob(this.deps, "signOut", { provider }, false));
  }

  testEndpoint(test: EndpointTest): Promise<EndpointListing> {
    return runSetupJob(this.deps, "testEndpoint", test, false);
  }

  saveEndpoint({ key, ...change }: Params<"saveEndpoint">): Promise<void> {
    return this.write("saveEndpoint", key, () => runSetupJob(this.deps, "saveEndpoint", change, true));
  }

  removeEndpoint({ key, id }: Params<"removeEndpoint">): Promise<void> {
    return this.write("removeEndpoint", key, () => runSetupJob(this.deps, "removeEndpoint", { id }, false));
  }

  setDefaultModel({ key, model }: Params<"setDefaultModel">): Promise<void> {
    return this.write("setDefaultModel", key, () => runSetupJob(this.deps, "setDefaultModel", { model }, true));
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.signIn?.stop("The server has stopped.");
    this.show(undefined);
  }

  private signInChanged(signIn: SignIn): void {
    if (signIn.state.status !== "running") {
      this.filesVersion = newId();
      this.cancelDismissal?.();
      this.cancelDismissal = this.deps.clock.after(OUTCOME_MS, () => this.show(undefined));
    }
    this.announce();
  }

  private show(signIn: SignIn | undefined): void {
    this.cancelDismissal?.();
    this.signIn = signIn;
    this.announce();
  }

  private announce(): void {
    this.version = newId();
    for (const wake of this.pollers) wake();
  }

  private write(command: string, key: string | undefined, job: () => Promise<void>): Promise<void> {
    return this.once(command, key, async () => {
      try {
        await this.writing(job);
      } finally {
        this.filesVersion = newId();
        // "Signed in" may no longer be true.
        this.show(this.signIn?.state.status === "running" ? this.signIn : undefined);
      }
    });
  }

  /** A command that was refused leaves no receipt, so it can be sent again with the same key. */
  private once<Value>(command: string, key: string | undefined, run: () => Promise<Value>): Promise<Value> {
    if (this.closed) return Promise.reject(shuttingDown());
    if (key === undefined) return run();
    const id = `${command} ${key}`;
    const known = this.receipts.get(id);
    if (known) return known as Promise<Value>;

    const outcome = run();
    this.receipts.set(id, outcome);
    outcome.catch(() => this.receipts.delete(id));
    const [oldest = id] = this.receipts.keys();
    if (this.receipts.size > KEPT_RECEIPTS) this.receipts.delete(oldest);
    return outcome;
  }
}
