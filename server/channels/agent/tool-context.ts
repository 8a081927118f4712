/** What an agent's tools and system prompt need from its conversation. */

import type { Chat } from "../../common/state.ts";
import type { Deps, Sessions } from "../../session/index.ts";
import type { Store } from "../../store/store.ts";
import type { ChannelPlugin } from "../plugin.ts";
import { type Attachment, Draft, findOne } from "../records.ts";
import { type Layer, Memory, Refusal } from "./memory.ts";

export class ToolContext {
  readonly store: Store;

  /** @param plugin Undefined if the conversation's plugin is no longer configured. */
  constructor(
    private readonly deps: Deps,
    private readonly sessions: Sessions,
    readonly session: string,
    readonly plugin: ChannelPlugin | undefined,
  ) {
    this.store = deps.store;
  }

  chat(): Promise<Chat> {
    return this.sessions.use(this.session, ({ state }) => state.chat as Chat);
  }

  /** At the start of a run the state does not hold the turn yet, so the turn is read from the queued prompt. */
  chatAtStartOfRun(): Promise<Chat> {
    return this.sessions.use(this.session, async ({ state }) => {
      const [chat, task] = [state.chat as Chat, state.run?.task];
      return task?.type === "prompt"
        ? { ...chat, turn: (await this.store.prompt(this.session, task.id)).turn ?? null }
        : chat;
    });
  }

  /** The notes that the sender of the turn's message may see. */
  notes(layer: Layer, chat: Chat): Memory {
    return new Memory(this.store, layer, this.session, chat, chat.turn?.sender);
  }

  /** Resolves once what `edit` has done is stored. */
  edit<Value>(edit: (draft: Draft) => Value | Promise<Value>): Promise<Value> {
    return this.sessions.use(this.session, async (session) => {
      const outcome = Promise.withResolvers<Value>();
      await session.storeRecords(async ({ chat }) => {
        const draft = new Draft(this.session, chat as Chat, this.deps.clock.now());
        outcome.resolve(await edit(draft));
        return draft.change;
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
