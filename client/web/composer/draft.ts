/** What has been typed and not yet sent. It outlasts a reload: the text in `localStorage`, the images in IndexedDB. */

import { del, get, set } from "idb-keyval";
import type { Image } from "../../index.ts";
import { attempt } from "../state/toasts.ts";
import { remember, Signal, storageKey } from "../util/signal.ts";
import type { Message } from "./sending.ts";

export class Draft extends Signal<Message> {
  private static readonly all = new Map<string, Draft>();

  private constructor(private readonly key: string) {
    super({ text: localStorage.getItem(key) ?? "", images: [] });
    const restore = (images: Image[] = []): void =>
      super.set({ ...this.get(), images: [...images, ...this.get().images] });
    // A private window may have no IndexedDB, and then there is nothing to restore.
    get<Image[]>(key).then(restore, () => {});
    // Tabs share the draft. Once another tab has sent it, it must disappear here too, or it could be sent twice.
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

  /** Returns the draft, including any images that were stored before a reload or by another tab. */
  async read(): Promise<Message> {
    const { text, images } = this.get();
    const stored = images.length > 0 ? undefined : await get<Image[]>(this.key).catch(() => undefined);
    return { text, images: stored ?? images };
  }

  /** Takes out a message that is being sent, and leaves whatever has been typed since. */
  remove(sent: Message): void {
    const { text, images } = this.get();
    this.change({
      text: text.startsWith(sent.text) ? text.slice(sent.text.length).trimStart() : text,
      images: images.filter((image) => !sent.images.includes(image)),
    });
  }

  /** Puts a message back, ahead of whatever has been typed since. */
  takeBack({ text, images }: Message): void {
    const now = this.get();
    this.change({ text: [text, now.text].filter(Boolean).join("\n\n"), images: [...images, ...now.images] });
  }
}
