import { Ellipsis, FileDiff, PanelRight, Share2, SquareTerminal } from "lucide-react";
import type { JSX } from "react";
import { type Person, projectOf } from "../../index.ts";
import { Palette } from "../shell/Palette.tsx";
import { useSessionList } from "../shell/SessionLists.tsx";
import { TopBar } from "../shell/TopBar.tsx";
import type { Action } from "../state/actions.ts";
import { usePier, useRights, useSession, useSessionPart, useSnapshot } from "../state/context.ts";
import { openOverlay } from "../state/overlay.ts";
import { filesShown, reviewSince, terminalsShown, toggleTerminals } from "../state/panels.ts";
import { linkTo } from "../state/route.ts";
import { IconButton } from "../ui/IconButton.tsx";
import { Modal } from "../ui/Modal.tsx";
import { titleOf } from "../util/format.ts";
import { useSignal } from "../util/signal.ts";
import { Share } from "./Share.tsx";

const FACES = 3;

export function Header({ actions }: { actions: Action[] }): JSX.Element {
  const session = useSession();
  const { id } = session;
  const snapshot = useSnapshot();
  const { owns, usesFiles } = useRights();
  const showsFiles = useSignal(filesShown);
  const showsTerminals = useSignal(terminalsShown) === id;
  return (
    <TopBar title={titleOf(snapshot)} subtitle={<Subtitle />}>
      <People />
      {owns && (
        <IconButton
          icon={Share2}
          className="icon wide-only"
          label="Share"
          onClick={() => openOverlay(<Share session={session} />)}
        />
      )}
      {usesFiles && (
        <IconButton
          icon={FileDiff}
          className="icon wide-only"
          label="Review"
          onClick={() => reviewSince.set("start")}
        />
      )}
      {usesFiles && (
        <IconButton
          icon={SquareTerminal}
          className="icon wide-only"
          label="Terminals"
          aria-pressed={showsTerminals}
          onClick={() => toggleTerminals(id)}
        />
      )}
      {usesFiles && (
        <IconButton
          icon={PanelRight}
          className="icon wide-only"
          label="Files and changes"
          aria-pressed={showsFiles}
          onClick={() => filesShown.set(!showsFiles)}
        />
      )}
      {actions.length > 0 && (
        <IconButton icon={Ellipsis} label="Session menu" onClick={() => openOverlay(<Palette menu />)} />
      )}
    </TopBar>
  );
}

function Subtitle(): JSX.Element {
  const { id } = useSession();
  const { cwd, worktree, sandbox } = useSnapshot();
  const title = useSessionPart(({ panel }) => panel.title);
  const sessions = useSessionList();
  const forkOf = sessions.find((one) => one.id === id)?.forkOf;
  const source = sessions.find((one) => one.id === forkOf);
  return (
    <>
      {title && `${title} · `}
      {forkOf && <a href={linkTo(forkOf)}>Forked from {source ? titleOf(source) : "another session"}</a>}
      {forkOf && " · "}
      {worktree && `${worktree.branch} · `}
      {sandbox ? `In a sandbox · ${projectOf({ cwd, sandbox })}` : cwd}
    </>
  );
}

function People(): JSX.Element | null {
  const { you } = usePier();
  const { count, people } = useSessionPart(({ presence }) => presence);
  const confirmed = useSessionPart(({ view }) => view.confirmed);
  if (count < 2 || !confirmed) return null;

  const describe = ({ id, name, role }: Person): string => `${name} (${id === you ? "you" : role})`;
  const list = (
    <Modal title={`${count} watching`}>
      <ul className="stack">
        {people.map((person) => (
          <li key={person.id}>{describe(person)}</li>
        ))}
        {count > people.length && <li className="muted">and {count - people.length} more</li>}
      </ul>
    </Modal>
  );
  return (
    <button
      type="button"
      className="people"
      aria-label={`${count} watching`}
      title={people.map(describe).join("\n")}
      onClick={() => openOverlay(list)}
    >
      {people.slice(0, FACES).map(({ id, name }) => (
        <span key={id} data-initial={[...name][0]} />
      ))}
      {count > FACES && <span data-initial={`+${count - FACES}`} />}
    </button>
  );
}
