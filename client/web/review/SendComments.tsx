import type { JSX } from "react";
import type { Session } from "../../index.ts";
import { prepare } from "../composer/sending.ts";
import { usePier, useRights } from "../state/context.ts";
import { reviewSince } from "../state/panels.ts";
import { Ask } from "../ui/Ask.tsx";
import { count } from "../util/format.ts";
import { useSignal } from "../util/signal.ts";
import { CommentBox } from "./CommentBox.tsx";
import { asPrompt, Comments, written } from "./comments.ts";

/** Shows every comment, including those whose files are no longer in the review, and sends them as one prompt. */
export function SendComments({ session }: { session: Session }): JSX.Element {
  const pier = usePier();
  const { ownsHost } = useRights();
  const comments = Comments.of(session.id);
  const all = useSignal(comments);
  const note = useSignal(comments.note);
  const ready = written(all);

  const submit = async (): Promise<boolean> => {
    const message = { text: asPrompt(ready, note), images: [] };
    const send = await prepare(message, { pier, session, ownsHost, timing: "queue", actions: [] });
    // Another tab may have sent them while this one asked a question.
    if (!send || comments.get().length === 0) return false;
    // From here the outbox holds them, so a reload must not find them again. A refusal brings them back.
    const sending = send();
    comments.remove(all.map(({ id }) => id));
    comments.note.set("");
    await sending.catch((refusal: unknown) => {
      comments.set([...ready, ...comments.get()]);
      comments.note.set(note);
      throw refusal;
    });
    reviewSince.set(undefined);
    return true;
  };
  return (
    <Ask
      title="Send the comments to the agent"
      verb={`Send ${count(ready.length, "comment")}`}
      ready={ready.length > 0}
      onSubmit={submit}
    >
      <div className="all-comments" tabIndex={-1}>
        {all.map((comment) => (
          <CommentBox key={comment.id} comment={comment} comments={comments} quoted />
        ))}
      </div>
      <textarea
        aria-label="Anything else"
        placeholder="Anything else (optional)"
        rows={2}
        value={note}
        onChange={({ target }) => comments.note.set(target.value)}
      />
    </Ask>
  );
}
