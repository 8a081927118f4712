import { type JSX, type ReactNode, useState } from "react";
import type { Hit } from "../../index.ts";
import { usePier } from "../state/context.ts";
import { type Pages, usePages, usePoll, useSessionChanges } from "../state/loading.ts";
import { drawerOpen } from "../state/panels.ts";
import { askForHit } from "../state/places.ts";
import { linkTo } from "../state/route.ts";
import { findWords } from "../text/words.ts";
import { titleOf } from "../util/format.ts";

const TYPING_MS = 150;

/** How soon a search is repeated while the index is behind. */
const INDEXING_MS = 2000;

export function useHits(query: string): Pages<Hit> & { indexing: boolean } {
  const pier = usePier();
  const changes = useSessionChanges();
  const [indexing, setIndexing] = useState(false);
  const poll = usePoll(INDEXING_MS);
  const read = async (cursor: string | undefined): Promise<[Hit[], string | null]> => {
    const found = query.trim() === "" ? undefined : await pier.search(query, { cursor });
    if (cursor === undefined) setIndexing(found?.indexing ?? false);
    return [found?.hits ?? [], found?.next ?? null];
  };
  return { ...usePages(read, [query, query && changes, indexing && poll], TYPING_MS), indexing };
}

export function SearchResults({ query }: { query: string }): JSX.Element {
  const { rows: hits, error, more, indexing } = useHits(query);
  if (hits?.length === 0 && indexing) return <StillIndexing />;
  if (!hits?.length)
    return (
      <p className="notice" role="status">
        {error ?? (hits ? "Nothing found." : "Searching…")}
      </p>
    );
  return (
    <>
      {indexing && <StillIndexing />}
      <ul aria-label="Search results">
        {hits.map((hit) => (
          <li key={`${hit.session.id} ${hit.item}`}>
            <HitLink hit={hit} query={query} />
          </li>
        ))}
      </ul>
      {more && (
        <button type="button" className="more" onClick={more}>
          Show more
        </button>
      )}
    </>
  );
}

export function StillIndexing(): JSX.Element {
  return (
    <p className="notice" role="status">
      An import is still being indexed, so some results may be missing.
    </p>
  );
}

function HitLink({ hit, query }: { hit: Hit; query: string }): JSX.Element {
  const { session, item, snippet } = hit;
  const link = linkTo(session.id, item, query);
  const chosen = (): void => {
    drawerOpen.set(false);
    if (item !== null) askForHit(link);
  };
  return (
    <a className="entry hit" href={link} onClick={chosen}>
      <span className="hit-heading">
        <span className="subject">{item === null ? marked(snippet, query) : titleOf(session)}</span>
        <time>{dateOf(hit)}</time>
      </span>
      {item !== null && <small>{marked(snippet, query)}</small>}
    </a>
  );
}

export function openHit({ session, item }: Hit, query: string): void {
  const link = linkTo(session.id, item, query);
  if (item !== null) askForHit(link);
  location.assign(link);
}

/** Gives the time for a hit from today, and otherwise the date. The year is left out if it is this year. */
export function dateOf({ time, session }: Hit): string {
  const [then, now] = [new Date(time ?? session.updatedAt), new Date()];
  if (then.toDateString() === now.toDateString()) return then.toLocaleTimeString([], { timeStyle: "short" });
  const year = then.getFullYear() === now.getFullYear() ? undefined : "numeric";
  return then.toLocaleDateString([], { day: "numeric", month: "short", year });
}

function marked(text: string, query: string): ReactNode[] {
  const parts: ReactNode[] = [];
  let done = 0;
  for (const { start, end } of findWords(text, query).spans) {
    if (start < done) continue;
    parts.push(text.slice(done, start), <mark key={start}>{text.slice(start, end)}</mark>);
    done = end;
  }
  return [...parts, text.slice(done)];
}
