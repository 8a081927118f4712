/** Rewinding to just before a prompt. */

import { type JSX, useState } from "react";
import type { Item, Session } from "../../index.ts";
import type { Message } from "../composer/sending.ts";
import { Ask } from "../ui/Ask.tsx";
import { count, oneLine } from "../util/format.ts";
import { Preview, restoreWith, usePreview } from "./Preview.tsx";
import { takeBack } from "./taken-back.ts";
import { announce } from "./Undo.tsx";

interface Props {
  session: Session;
  prompt: Item;
}

/** @param props.message The prompt as it was typed. It returns to the prompt box if the conversation goes back. */
export function RewindDialog({ session, prompt, message }: Props & { message: Message }): JSX.Element {
  const { value: preview, error } = usePreview(() => session.previewRewind(prompt.id));
  const [wantsFiles, setWantsFiles] = useState(true);
  const [conversation, setConversation] = useState(true);
  const files = wantsFiles && Boolean(preview?.total);

  const rewind = async (form: FormData): Promise<void> => {
    const rewound = await restoreWith(form, (options) =>
      session.rewind(prompt.id, { ...options, files, conversation }),
    );
    if (conversation) takeBack(session.id, rewound.id, message);
    const what = [conversation && "the conversation", files && count(rewound.files, "file")].filter(Boolean);
    announce(session, rewound, `Rewound ${what.join(" and ")}.`);
  };
  const known = preview !== undefined || error !== undefined;
  return (
    <Ask title="Rewind to before this prompt" verb="Rewind" ready={known && (files || conversation)} onSubmit={rewind}>
      <p className="quotation">{oneLine(message.text)}</p>
      <label className="check">
        <input type="checkbox" checked={conversation} onChange={({ target }) => setConversation(target.checked)} />
        The conversation. What follows is kept as a branch.
      </label>
      <label className="check">
        <input
          type="checkbox"
          checked={wantsFiles && error === undefined}
          disabled={error !== undefined}
          onChange={({ target }) => setWantsFiles(target.checked)}
        />
        The files that this session has changed since
      </label>
      {error !== undefined && <p className="callout warning">The files cannot be rewound. {error}</p>}
      {wantsFiles && preview && <Preview preview={preview} />}
      {wantsFiles && !known && <p className="muted">Looking at the files…</p>}
      {files && !conversation && (
        <small>The agent is not told, and may believe that its changes are still there.</small>
      )}
    </Ask>
  );
}

/** The part of "Edit and resend" that offers to take the files back too. */
export function RewindOffer({ session, prompt }: Props): JSX.Element | null {
  const { value: preview } = usePreview(() => session.previewRewind(prompt.id));
  const [wanted, setWanted] = useState(false);
  if (!preview?.total) return null;
  return (
    <>
      <label className="check">
        <input type="checkbox" checked={wanted} onChange={({ target }) => setWanted(target.checked)} />
        First rewind the {count(preview.total, "file")} that this session has changed since
      </label>
      {wanted && <Preview preview={preview} />}
    </>
  );
}

/** Carries out what was chosen in a form's `RewindOffer`. */
export async function takeOffer({ session, prompt }: Props, form: FormData): Promise<void> {
  if (!form.has("choices")) return;
  const rewound = await restoreWith(form, (options) => session.rewind(prompt.id, { ...options, files: true }));
  announce(session, rewound, `Rewound ${count(rewound.files, "file")}.`);
}
