import { Trash2 } from "lucide-react";
import { type FocusEvent, type JSX, useEffect, useRef } from "react";
import { IconButton } from "../ui/IconButton.tsx";
import { type Comment, type Comments, placeOf } from "./comments.ts";

interface Props {
  comment: Comment;
  comments: Comments;
  /** The comment is drawn away from its line, and so says where it belongs. */
  quoted?: boolean;
}

export function CommentBox({ comment, comments, quoted = false }: Props): JSX.Element {
  const { id, text, quote } = comment;
  const box = useRef<HTMLTextAreaElement>(null);
  useEffect(() => {
    if (comments.focused.get() !== id) return;
    // The box is drawn anew, elsewhere, if the agent rewrites the line while the person is typing.
    box.current?.focus({ preventScroll: box.current.value !== "" });
    box.current?.setSelectionRange(box.current.value.length, box.current.value.length);
  }, [comments, id]);
  const onBlur = ({ currentTarget, relatedTarget }: FocusEvent): void => {
    // The active element stays as it is when it is the window that loses the focus.
    const stays = currentTarget.parentElement?.contains(relatedTarget ?? document.activeElement);
    if (!stays && comments.focused.get() === id) comments.focused.set(undefined);
  };
  const leave = (): void => placeBefore(box.current?.parentElement)?.focus({ preventScroll: true });
  const remove = (): void => {
    leave();
    comments.remove([id]);
  };
  return (
    <div className="comment">
      {quoted && (
        <small>
          {placeOf(comment)} <code>{quote}</code>
        </small>
      )}
      <textarea
        ref={box}
        aria-label={`Comment on ${placeOf(comment)}`}
        placeholder="What should change here?"
        rows={2}
        value={text}
        onChange={({ target }) => comments.change(id, { text: target.value })}
        onFocus={() => comments.focused.set(id)}
        onBlur={onBlur}
        onKeyDown={(event) => {
          if (event.key !== "Escape") return;
          // Escape leaves the comment, and does not close the review.
          event.preventDefault();
          if (text.trim() === "") remove();
          else leave();
        }}
      />
      <IconButton icon={Trash2} label="Delete the comment" onClick={remove} onBlur={onBlur} />
    </div>
  );
}

/** The number of the line above the comment, or else whatever holds the comment. */
function placeBefore(comment: Element | null | undefined): HTMLElement | null | undefined {
  let row = comment?.previousElementSibling;
  while (row?.matches(".comment")) row = row.previousElementSibling;
  const numbers = [...(row?.querySelectorAll<HTMLElement>(".diff-number") ?? [])];
  return numbers.at(-1) ?? comment?.closest<HTMLElement>("[tabindex]");
}
