import { Trash2 } from "lucide-react";
import { type JSX, useEffect, useRef } from "react";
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
    if (comments.newest !== id) return;
    // The box is drawn anew, elsewhere, if the agent rewrites the line while the person is typing.
    box.current?.focus({ preventScroll: box.current.value !== "" });
    box.current?.setSelectionRange(box.current.value.length, box.current.value.length);
  }, [comments, id]);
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
        onFocus={() => Object.assign(comments, { newest: id })}
        onBlur={() => Object.assign(comments, { newest: undefined })}
        onKeyDown={(event) => {
          if (event.key !== "Escape") return;
          // Escape leaves the comment, and does not close the review.
          event.preventDefault();
          event.currentTarget.blur();
          if (text.trim() === "") comments.remove([id]);
        }}
      />
      <IconButton icon={Trash2} label="Delete the comment" onClick={() => comments.remove([id])} />
    </div>
  );
}
