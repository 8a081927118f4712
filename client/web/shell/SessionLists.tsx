/** The sidebar's lists: recent sessions, those still in pi's own files, and the archived ones. */

import { GitFork, SquareTerminal } from "lucide-react";
import { type JSX, type ReactNode, useState, useSyncExternalStore } from "react";
import { type PiSession, projectOf, type SessionSummary } from "../../index.ts";
import { requireServer, useNow, usePier, useStatus } from "../state/context.ts";
import { type Pages, usePages, usePoll, useSessionChanges } from "../state/loading.ts";
import { drawerOpen } from "../state/panels.ts";
import { linkTo, unlessMovedOn } from "../state/route.ts";
import { isUnread, seen } from "../state/seen.ts";
import { attempt, toast } from "../state/toasts.ts";
import { age, baseName, titleOf } from "../util/format.ts";
import { groupBy } from "../util/group.ts";
import { useSignal } from "../util/signal.ts";
import { SessionOutcome } from "./SessionOutcome.tsx";

const PI_POLL_MS = 15_000;
const AGE_TICK_MS = 15_000;

export function useSessionList(): readonly SessionSummary[] {
  const { sessions } = usePier();
  return useSyncExternalStore(sessions.subscribe, () => sessions.view).sessions;
}

export function Recent({ current }: { current: string | null }): JSX.Element {
  const { sessions } = usePier();
  const rows = useSessionList();
  const more = sessions.view.hasMore ? () => attempt(sessions.loadMore()) : undefined;
  return (
    <Grouped
      pages={{ rows: sessions.view.loaded ? [...rows] : undefined, error: undefined, more }}
      none="Your sessions will be here."
    >
      {(session) => <SessionLink key={session.id} session={session} current={session.id === current} />}
    </Grouped>
  );
}

export function Archived({ current }: { current: string | null }): JSX.Element {
  const pier = usePier();
  const [open, setOpen] = useState(false);
  const changes = useSessionChanges();
  const read = async (cursor: string | undefined): Promise<[SessionSummary[], string | null]> => {
    const page = open ? await pier.list({ archived: true, cursor }) : undefined;
    return [page?.sessions ?? [], page?.next ?? null];
  };
  const pages = usePages(read, [open, open && changes]);
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>Archived</summary>
      <Grouped pages={pages} none="Nothing is archived.">
        {(session) => <SessionLink key={session.id} session={session} current={session.id === current} />}
      </Grouped>
    </details>
  );
}

export function PiSessions(): JSX.Element | null {
  const pier = usePier();
  const [importing, setImporting] = useState<string>();
  // A session that is imported leaves this list, and one that is deleted comes back to it.
  const hosted = useSessionList().map(({ id }) => id);
  const read = async (cursor: string | undefined): Promise<[PiSession[], string | null]> => {
    const { sessions, next } = await pier.piSessions({ cursor });
    return [sessions, next];
  };
  const pages = usePages(read, [hosted.toSorted().join(), importing, usePoll(PI_POLL_MS)]);
  const bringIn = async (file: string): Promise<void> => {
    requireServer(pier, "A session cannot be imported");
    const open = unlessMovedOn();
    setImporting(file);
    const { session, warnings } = await pier.importPiSession(file).finally(() => setImporting(undefined));
    for (const warning of warnings) toast(warning, "warning");
    open(linkTo(session));
  };

  if (!pages.rows?.length) return null;
  return (
    <details open>
      <summary>From pi</summary>
      <Grouped pages={pages} none="">
        {(session) => (
          <li key={session.file}>
            <button
              type="button"
              className="entry"
              title="Opening it imports a copy"
              disabled={importing !== undefined}
              onClick={() => attempt(bringIn(session.file))}
            >
              <span className="subject">{titleOf(session)}</span>
              <small>{importing === session.file ? "Importing…" : <Age time={session.updatedAt} />}</small>
            </button>
          </li>
        )}
      </Grouped>
    </details>
  );
}

function Grouped<Row extends Pick<SessionSummary, "cwd" | "worktree">>(props: {
  pages: Pages<Row>;
  none: string;
  children(row: Row): ReactNode;
}): JSX.Element {
  const { rows, error, more } = props.pages;
  const groups = groupBy(rows ?? [], projectOf);
  const isAmbiguous = (cwd: string): boolean =>
    groups.some(([other]) => other !== cwd && baseName(other) === baseName(cwd));
  return (
    <>
      {groups.map(([cwd, group]) => (
        <div key={cwd} className="group">
          <h2 title={cwd}>{isAmbiguous(cwd) ? cwd : baseName(cwd)}</h2>
          <ul>{group.map(props.children)}</ul>
        </div>
      ))}
      {(error || rows?.length === 0) && <p className="notice">{error ?? props.none}</p>}
      {more && (
        <button type="button" className="more" onClick={more}>
          Show more
        </button>
      )}
    </>
  );
}

function SessionLink({ session, current }: { session: SessionSummary; current: boolean }): JSX.Element {
  const live = useStatus() === "live";
  const { user } = usePier().access;
  useSignal(seen);
  const activity = session.waiting ? "Waiting for you" : session.running && "Running";
  const mark = (live && activity) || (!current && isUnread(session) && "Unread");
  return (
    <li>
      <a
        className="entry"
        href={linkTo(session.id)}
        aria-current={current ? "page" : undefined}
        onClick={() => drawerOpen.set(false)}
      >
        {session.heldOn !== undefined && (
          <SquareTerminal size={13} role="img" aria-label={`In a terminal on ${session.heldOn}`} />
        )}
        {session.forkOf && <GitFork size={13} role="img" aria-label="Fork" />}
        <span className="subject">
          {titleOf(session)}
          {session.owner?.id !== user?.id && <small className="branch">{session.owner?.name ?? "Owner"}'s</small>}
          {session.formerOwner && <small className="branch">was {session.formerOwner}'s</small>}
          {session.worktree && <small className="branch">{session.worktree.branch}</small>}
          {session.sandbox && <small className="branch">sandbox</small>}
          <SessionOutcome session={session} />
        </span>
        {mark ? (
          <span className="mark" role="img" aria-label={mark} title={mark} />
        ) : (
          <small>
            <Age time={session.updatedAt} />
          </small>
        )}
      </a>
    </li>
  );
}

function Age({ time }: { time: number }): string {
  return age(time, useNow(true, AGE_TICK_MS));
}
