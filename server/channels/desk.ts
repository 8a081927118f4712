/** One conversation, as its agent's tools and prompt need it. */

import type { Sessions } from "../session/sessions.ts";
import type { Chat, Store } from "../store/store.ts";
import { type Layer, Notes, Refusal } from "./notes.ts";
import type { ChannelPlugin } from "./plugin.ts";
import { type Attachment, Draft, findOne } from "./records.ts";

export class Desk {
  readonly store: Store;

  /** @param plugin Undefined if the server no longer has it. */
  constructor(
    private readonly sessions: Sessions,
    readonly session: string,
    readonly plugin: ChannelPlugin | undefined,
  ) {
    this.store = sessions.environment.store;
  }

  chat(): Promise<Chat> {
    return this.sessions.use(this.session, ({ ledger }) => ledger.state.chat as Chat);
  }

  /** A run's prompt is still in the queue then, and its turn not yet in the state. */
  chatAtStartOfRun(): Promise<Chat> {
    return this.sessions.use(this.session, async ({ ledger: { state } }) => {
      const [chat, task] = [state.chat as Chat, state.run?.task];
      return task?.type === "prompt"
        ? { ...chat, turn: (await this.store.prompt(this.session, task.id)).turn ?? null }
        : chat;
    });
  }

  /** As the sender of the message that began the turn may see them. */
  notes(layer: Layer, chat: Chat): Notes {
    return new Notes(this.store, layer, this.session, chat, chat.turn?.sender);
  }

  /** Resolves once what `edit` has done is stored. */
  edit<Value>(edit: (draft: Draft) => Value | Promise<Value>): Promise<Value> {
    return this.sessions.use(this.session, async ({ ledger, environment }) => {
      const outcome = Promise.withResolvers<Value>();
      await ledger.commit(async () => {
        const draft = new Draft(this.session, ledger.state.chat as Chat, environment.clock.now());
        outcome.resolve(await edit(draft));
        return draft.over();
      });
      return outcome.promise;
    });
  }

  async attachment(id: string): Promise<Attachment> {
    const found = await findOne(this.store, this.session, "attachment", id.trim());
    if (!found) throw new Refusal("This chat has no attachment with that id.");
    return found;
  }
}
