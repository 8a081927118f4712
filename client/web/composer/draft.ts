/** What has been typed and not yet sent. It outlasts a reload: the text in `localStorage`, the images in IndexedDB. */

import { del, get, set } from "idb-keyval";
import type { Image } from "../../index.ts";
import { remember, Signal, storageKey } from "../state/signal.ts";
import { attempt } from "../state/toasts.ts";
import type { Message } from "./sending.ts";

export class Draft extends Signal<Message> {
  private static readonly all = new Map<string, Draft>();

  private constructor(private readonly key: string) {
    super({ text: localStorage.getItem(key) ?? "", images: [] });
    const restore = (images: Image[] = []): void =>
      super.set({ ...this.get(), images: [...images, ...this.get().images] });
    // A private window may have no IndexedDB, and then there is nothing to restore.
    get<Image[]>(key).then(restore, () => {});
    // Another tab has the same draft. Once it is sent there, it must not be here to send again.
    addEventListener("storage", (event) => {
      if (event.key === key) super.set({ ...this.get(), text: event.newValue ?? "" });
    });
  }

  static of(session: string): Draft {
    const draft = Draft.all.get(session) ?? new Draft(storageKey(`draft ${session}`));
    Draft.all.set(session, draft);
    return draft;
  }

  change(changes: Partial<Message>): void {
    const before = this.get();
    const { text, images } = { ...before, ...changes };
    this.set({ text, images });
    remember(this.key, text);
    if (images.length + before.images.length === 0 || images === before.images) return;
    attempt(images.length > 0 ? set(this.key, images) : del(this.key));
  }

  /** Puts a message back, ahead of whatever has been typed since. */
  takeBack({ text, images }: Message): void {
    const now = this.get();
    this.change({ text: [text, now.text].filter(Boolean).join("\n\n"), images: [...images, ...now.images] });
  }
}
