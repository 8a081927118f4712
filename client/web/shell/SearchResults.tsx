import type { JSX, ReactNode } from "react";
import type { Hit } from "../../index.ts";
import { usePier } from "../state/context.ts";
import { titleOf } from "../state/format.ts";
import { type Pages, usePages } from "../state/loading.ts";
import { linkTo } from "../state/route.ts";
import { drawerOpen } from "./Sidebar.tsx";

const TYPING_MS = 150;

export function useHits(query: string): Pages<Hit> {
  const pier = usePier();
  const read = async (cursor: string | undefined): Promise<[Hit[], string | null]> => {
    if (query.trim() === "") return [[], null];
    const { hits, next } = await pier.search(query, { cursor });
    return [hits, next];
  };
  return usePages(read, [query], TYPING_MS);
}

export function SearchResults({ query }: { query: string }): JSX.Element {
  const { rows: hits, error, more } = useHits(query);
  if (!hits?.length)
    return (
      <p className="notice" role="status">
        {error ?? (hits ? "Nothing found." : "Searching…")}
      </p>
    );
  return (
    <>
      <ul aria-label="Search results">
        {hits.map(({ session, item, snippet }) => (
          <li key={`${session.id} ${item}`}>
            <a className="entry hit" href={linkTo(session.id, item)} onClick={() => drawerOpen.set(false)}>
              <span className="subject">{item === null ? marked(snippet, query) : titleOf(session)}</span>
              {item !== null && <small>{marked(snippet, query)}</small>}
            </a>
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

function marked(text: string, query: string): ReactNode[] {
  const words = query.match(/[\p{L}\p{N}]+/gu);
  const parts = words ? text.split(new RegExp(`(${words.join("|")})`, "iu")) : [text];
  return parts.map((part, index) => (index % 2 === 1 ? <mark key={index}>{part}</mark> : part));
}
