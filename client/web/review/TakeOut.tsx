/** The dialog that brings a sandbox's commits into the project. */

import { type JSX, useState } from "react";
import type { Session } from "../../index.ts";
import { useRights } from "../state/context.ts";
import { Ask } from "../ui/Ask.tsx";
import { Modal } from "../ui/Modal.tsx";
import { useSignal } from "../util/signal.ts";
import { Printed, Progress, PullRequestLink, useReading } from "./Publishing.tsx";
import { isUnderWay, Publication, readBranch } from "./publication.ts";

export function TakeOutDialog({ session, branch }: { session: Session; branch: string }): JSX.Element {
  const publication = Publication.of(session.id);
  const state = useSignal(publication);
  const { value: status, error, rereadIfChanged } = useReading(() => readBranch(session));
  const [taken, setTaken] = useState<Awaited<ReturnType<typeof session.sandbox.takeOut>>>();
  const { ownsHost } = useRights();
  const expect = status?.head ?? undefined;

  const takeOut = async (form: FormData): Promise<false> => {
    const send = (): ReturnType<typeof session.sandbox.takeOut> =>
      session.sandbox.takeOut({ expect, push: form.has("push") });
    setTaken(await publication.run("take-out", send).catch(rereadIfChanged));
    return false;
  };

  if (taken) {
    return (
      <Modal title={`The commits are on ${branch}`}>
        <div className="stack">
          {taken.output ? <Printed text={taken.output} /> : <p>The project has that branch now, ready to be merged.</p>}
          <footer>
            {taken.pullRequestUrl && <PullRequestLink url={taken.pullRequestUrl} className="button primary" />}
          </footer>
        </div>
      </Modal>
    );
  }
  return (
    <Ask
      title="Take the commits out"
      verb="Take out"
      ready={expect !== undefined && !isUnderWay(state)}
      onSubmit={takeOut}
    >
      {expect ? (
        <p>
          This puts the commits up to <code>{expect.slice(0, 7)}</code> on the project's branch <code>{branch}</code>.
          No file of the project changes. They were made in the sandbox, so read them before you check them out or push
          them.
        </p>
      ) : (
        <p className="muted">{error ?? "Reading…"}</p>
      )}
      {ownsHost ? (
        <label className="check">
          <input type="checkbox" name="push" />
          Push the branch too
        </label>
      ) : (
        <small>A push uses the server's credentials, so an admin makes it.</small>
      )}
      <Progress state={state} action="take-out" />
    </Ask>
  );
}
