import type { Image, Item, Pier, Session } from "../../index.ts";
import { Draft } from "../composer/draft.ts";
import type { Message } from "../composer/sending.ts";
import { requireServer } from "../state/context.ts";
import { linkTo, unlessMovedOn } from "../state/route.ts";
import { oneLine, titleOf } from "../util/format.ts";
import { wholeTypedText } from "./text.ts";

/** As in pi, a fork at a prompt ends just before that prompt, and puts the prompt in the new session's prompt box. */
export async function forkAndOpen(pier: Pier, session: Session, item?: Item, worktree = false): Promise<void> {
  requireServer(pier, "A session cannot be forked");
  const open = unlessMovedOn();
  const prompt = item?.kind === "user" ? await asMessage(session, item) : undefined;
  const name = `${oneLine(titleOf(session.snapshot))} (fork)`;
  const point = { item: item?.id, before: prompt !== undefined };
  const fork = await pier.fork(session.id, { ...point, name, ...(worktree && { worktree }) });
  fork.detach();
  if (prompt) Draft.of(fork.id).change(prompt);
  open(linkTo(fork.id));
}

export async function asMessage(session: Session, item: Item): Promise<Message> {
  const blocks = item.content.filter((block) => block.type === "image");
  const images = blocks.map(async ({ mimeType, data }) => ({ mimeType, data: await session.fetch(data) }) as Image);
  return { text: await wholeTypedText(session, item), images: await Promise.all(images) };
}
