/** One sign-in to a provider, as the server holds it. It is only in memory, and no answer is kept. */

import { PierError } from "../../protocol/errors.ts";
import { TIMING } from "../../protocol/limits.ts";
import type { ProviderSignIn, SignInMethod, SignInQuestion } from "../../protocol/model-setup.ts";
import { tidyApiKey } from "../common/api-key.ts";
import { forClient } from "../common/errors.ts";
import { newId } from "../common/ids.ts";
import type { Handlers } from "../common/port/endpoint.ts";
import type { SignInRequests } from "../common/port/model-setup.ts";
import { type Deps, runSignIn } from "../session/index.ts";

export class SignIn {
  state: ProviderSignIn;
  /** Resolves when the job has ended, however it went. */
  readonly ended: Promise<void>;
  private readonly stopping = new AbortController();
  private giveAnswer: ((answer: string) => void) | undefined;

  constructor(
    private readonly deps: Deps,
    target: { provider: string; method: SignInMethod },
    private readonly changed: () => void,
  ) {
    const expiresAt = deps.clock.now() + TIMING.signInMs;
    this.state = { id: newId(), ...target, name: target.provider, status: "running", expiresAt, notes: [] };
    this.ended = this.run();
  }

  /** A refused answer leaves the question open. */
  answer(id: string, typed: string): void {
    const { question, method } = this.state;
    if (question?.id !== id) {
      throw new PierError("already_answered", "That question has been answered, or the sign-in has gone past it.");
    }
    if (question.kind === "select" && !question.options?.some((option) => option.id === typed)) {
      throw new PierError("invalid_request", "The answer must be the id of one of the question's options.");
    }
    const isKey = method === "api_key" && question.kind === "secret";
    const tidied = isKey ? tidyApiKey(typed) : typed.toWellFormed().trim();
    this.giveAnswer?.(question.kind === "select" ? typed : tidied);
    this.update({ question: undefined, progress: undefined });
  }

  /** If the credential has already been saved, the sign-in still ends as done. */
  stop(reason: string): Promise<void> {
    this.stopping.abort(reason);
    return this.ended;
  }

  private async run(): Promise<void> {
    const { provider, method } = this.state;
    const { signal } = this.stopping;
    const tooLate = `The sign-in was not finished within ${TIMING.signInMs / 60_000} minutes.`;
    const cancelLimit = this.deps.clock.after(TIMING.signInMs, () => this.stopping.abort(tooLate));
    const handlers: Handlers<SignInRequests> = {
      showSignIn: ({ display: { name, link, notes, progress } }) => this.update({ name, link, notes, progress }),
      askForSignIn: ({ question }, withdrawn) => this.ask(question, withdrawn),
    };
    const cleared = { link: undefined, question: undefined, progress: undefined, notes: [] };
    try {
      await runSignIn(this.deps, { provider, method }, handlers, signal);
      this.update({ ...cleared, status: "done" });
    } catch (failure) {
      const error = signal.aborted ? String(signal.reason) : forClient(failure, this.deps.log).message;
      this.update({ ...cleared, status: "failed", error });
    } finally {
      cancelLimit();
    }
  }

  private ask(question: SignInQuestion, withdrawn: AbortSignal): Promise<string> {
    const id = newId();
    const { promise, resolve, reject } = Promise.withResolvers<string>();
    withdrawn.addEventListener("abort", () => {
      if (this.state.question?.id === id) this.update({ question: undefined });
      reject(new Error("Login cancelled"));
    });
    this.giveAnswer = (answer) => {
      this.giveAnswer = undefined;
      resolve(answer);
    };
    this.update({ question: { ...question, id } });
    return promise;
  }

  private update(change: Partial<ProviderSignIn>): void {
    this.state = { ...this.state, ...change };
    this.changed();
  }
}
