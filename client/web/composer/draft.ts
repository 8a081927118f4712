/** What has been typed and not yet sent. It outlasts a reload: the text in `localStorage`, what is attached in IndexedDB. */

import { del, get, set } from "idb-keyval";
import { accountKey } from "../state/account.ts";
import { attempt } from "../state/toasts.ts";
import { remember, Signal } from "../util/signal.ts";
import type { Attached } from "./attachments.ts";
import type { Message } from "./sending.ts";

export class Draft extends Signal<Message & Attached> {
  private static readonly all = new Map<string, Draft>();
  private readonly keys: Record<keyof Attached, string>;

  private constructor(private readonly key: string) {
    super({ text: localStorage.getItem(key) ?? "", images: [], files: [] });
    this.keys = { images: key, files: `${key} files` };
    void this.stored().then(({ images, files }) => {
      const now = this.get();
      super.set({ ...now, images: [...images, ...now.images], files: [...files, ...now.files] });
    });
    // Tabs share the draft. Once another tab has sent it, it must disappear here too, or it could be sent twice.
    addEventListener("storage", (event) => {
      if (event.key === key) super.set({ ...this.get(), text: event.newValue ?? "" });
    });
  }

  static of(session: string): Draft {
    const key = accountKey(`draft ${session}`);
    const draft = Draft.all.get(key) ?? new Draft(key);
    Draft.all.set(key, draft);
    return draft;
  }

  change(changes: Partial<Message>): void {
    const before = this.get();
    const { text = before.text, images = before.images, files = before.files } = changes;
    const after = { text, images, files };
    this.set(after);
    remember(this.key, text);
    for (const kind of ["images", "files"] as const) {
      if (after[kind].length + before[kind].length === 0 || after[kind] === before[kind]) continue;
      attempt(after[kind].length > 0 ? set(this.keys[kind], after[kind]) : del(this.keys[kind]));
    }
  }

  clear(): void {
    this.change({ text: "", images: [], files: [] });
  }

  /** Returns the draft, including whatever was attached before a reload or in another tab. */
  async read(): Promise<Message> {
    const draft = this.get();
    return draft.images.length + draft.files.length > 0 ? draft : { ...draft, ...(await this.stored()) };
  }

  /** Takes out a message that is being sent, and leaves whatever has been typed since. */
  remove(sent: Message): void {
    const { text, images, files } = this.get();
    this.change({
      text: text.startsWith(sent.text) ? text.slice(sent.text.length).trimStart() : text,
      images: images.filter((image) => !sent.images.includes(image)),
      files: files.filter((file) => !sent.files?.includes(file)),
    });
  }

  /** Puts a message back, ahead of whatever has been typed since. */
  takeBack({ text, images, files = [] }: Message): void {
    const now = this.get();
    this.change({
      text: [text, now.text].filter(Boolean).join("\n\n"),
      images: [...images, ...now.images],
      files: [...files, ...now.files],
    });
  }

  private async stored(): Promise<Attached> {
    // A private window may have no IndexedDB, and then there is nothing to restore.
    const read = async <Kind extends keyof Attached>(kind: Kind): Promise<Attached[Kind] | undefined> =>
      get<Attached[Kind]>(this.keys[kind]);
    const [images = [], files = []] = await Promise.all([read("images"), read("files")]).catch(() => []);
    return { images, files };
  }
}
