import type { JSX } from "react";
import type { Session } from "../../index.ts";
import { usePier } from "../state/context.ts";
import { forkAndOpen } from "../transcript/forking.ts";
import { typedText } from "../transcript/text.ts";
import { Ask } from "../ui/Ask.tsx";
import { oneLine } from "../util/format.ts";

const LABEL_LENGTH = 60;

export function ForkDialog({ session }: { session: Session }): JSX.Element {
  const pier = usePier();
  const prompts = session.view.items.filter(({ kind }) => kind === "user").reverse();
  const fork = (form: FormData): Promise<void> => {
    const prompt = prompts.find(({ id }) => id === form.get("point"));
    return forkAndOpen(pier, session, prompt, true);
  };
  return (
    <Ask title="Fork into a worktree" verb="Fork" onSubmit={fork}>
      <p>The fork gets a new branch and a directory of its own, with the files as they were at that point.</p>
      <label>
        Fork from
        <select name="point">
          <option value="">Now</option>
          {prompts.map((prompt) => (
            <option key={prompt.id} value={prompt.id}>
              Before “{oneLine(typedText(prompt)).slice(0, LABEL_LENGTH)}”
            </option>
          ))}
        </select>
      </label>
    </Ask>
  );
}
