/** One file of a review. Its diff is fetched and drawn only while it is near the screen. */

import { ChevronRight } from "lucide-react";
import { type JSX, memo, type RefObject, useEffect, useMemo, useRef, useState } from "react";
import type { ChangedFile } from "../../index.ts";
import { useSession } from "../state/context.ts";
import { useLoad } from "../state/loading.ts";
import { FileSummary } from "../ui/FileSummary.tsx";
import { count } from "../util/format.ts";
import { Comments } from "./comments.ts";
import { DiffRows } from "./DiffRows.tsx";
import { DiscardButton } from "./discarding.tsx";
import { useFocusHandover } from "./focus.ts";
import { layOut } from "./rows.ts";

const NEAR = "1200px 0px";
/** A file that only flies past is not fetched. */
const LINGER_MS = 60;
const CONTEXTS = [3, 23, 100, 500, 5000, 1_000_000];
const ROWS_AT_ONCE = 400;
/** For guessing the height of a diff that has not been drawn. */
const ROW_PX = 20;
const HEADING_PX = 40;

interface Props {
  file: ChangedFile;
  since: string;
  sideBySide: boolean;
  scroller: RefObject<HTMLElement | null>;
}

interface LoadedDiff {
  wanted: string;
  version: string | undefined;
  context: number;
  patch: string;
  truncated: boolean;
}

export const FileSection = memo(function FileSection({ file, since, sideBySide, scroller }: Props): JSX.Element {
  const session = useSession();
  const { path, from, version, added, removed } = file;
  const [open, setOpen] = useState(true);
  const [widenings, setWidenings] = useState(0);
  const [limit, setLimit] = useState(ROWS_AT_ONCE);
  const { section, body, near, height } = useNearness(scroller);
  useFocusHandover(section);

  const context = CONTEXTS[widenings] ?? 0;
  const wanted = JSON.stringify([version, from, context]);
  const [loaded, setLoaded] = useState<LoadedDiff>();
  const { error } = useLoad(
    async () => {
      if (!near || !open || loaded?.wanted === wanted) return;
      // The server answers these in order, so an older diff cannot replace a newer one.
      setLoaded({ wanted, version, context, ...(await session.files.diff(path, { since, from, context })) });
    },
    [near, open, wanted],
    LINGER_MS,
  );
  const layout = useMemo(() => loaded && layOut(loaded.patch, loaded.context, sideBySide), [loaded, sideBySide]);

  const drawn = near && (layout !== undefined || error !== undefined);
  const guess = Math.min((added ?? 0) + (removed ?? 0) + 2, ROWS_AT_ONCE) * ROW_PX;
  return (
    <section
      ref={section}
      className={near ? "review-file" : "review-file far"}
      style={{ containIntrinsicBlockSize: `auto ${guess + HEADING_PX}px` }}
      aria-label={path}
      data-path={path}
    >
      <header>
        <button type="button" aria-expanded={open} onClick={() => setOpen(!open)}>
          <ChevronRight size={15} className="chevron" />
          <FileSummary file={file} />
        </button>
        {since === "commit" && !path.endsWith("/") && <DiscardButton file={file} />}
      </header>
      <div ref={body} className="diff" hidden={!open} style={drawn ? undefined : { height: height ?? guess }}>
        {near && !drawn && <p className="diff-note">Reading…</p>}
        {drawn && error && <p className="diff-note bad">{error}</p>}
        {drawn && layout?.rows.length === 0 && <p className="diff-note">{whyEmpty(file)}</p>}
        {drawn && layout && (
          <DiffRows
            path={path}
            layout={layout}
            version={loaded?.version}
            limit={limit}
            comments={Comments.of(session.id)}
            onMoreContext={() => setWidenings(Math.min(widenings + 1, CONTEXTS.length - 1))}
          />
        )}
        {drawn && layout && layout.rows.length > limit && (
          <button type="button" className="diff-gap" onClick={() => setLimit(limit + ROWS_AT_ONCE)}>
            Show more ({count(layout.rows.length - limit, "line")} left)
          </button>
        )}
        {drawn && loaded?.truncated && <p className="diff-note">Only the start of this diff can be shown.</p>}
      </div>
    </section>
  );
}, sameFile);

/** Every reading of the changes makes new objects for all the files. */
function sameFile(a: Props, b: Props): boolean {
  return a.since === b.since && a.sideBySide === b.sideBySide && JSON.stringify(a.file) === JSON.stringify(b.file);
}

function whyEmpty({ path, from }: ChangedFile): string {
  if (path.endsWith("/")) return "This is another git repository. Its changes are not shown here.";
  return from === undefined ? "It has no changed lines to show." : "Renamed, and otherwise unchanged.";
}

interface Nearness {
  section: RefObject<HTMLElement | null>;
  body: RefObject<HTMLDivElement | null>;
  near: boolean;
  /** The body's height when it was last near, which an empty box keeps for it. */
  height: number | undefined;
}

function useNearness(scroller: RefObject<HTMLElement | null>): Nearness {
  const section = useRef<HTMLElement>(null);
  const body = useRef<HTMLDivElement>(null);
  const [state, setState] = useState<Pick<Nearness, "near" | "height">>({ near: false, height: undefined });
  useEffect(() => {
    const observe = (entries: IntersectionObserverEntry[]): void => {
      const near = entries.at(-1)?.isIntersecting ?? false;
      const height = body.current?.firstChild ? body.current.getBoundingClientRect().height : undefined;
      setState((before) => (before.near === near ? before : { near, height: height || before.height }));
    };
    const observer = new IntersectionObserver(observe, { root: scroller.current, rootMargin: NEAR });
    if (section.current) observer.observe(section.current);
    return () => observer.disconnect();
  }, [scroller]);
  return { section, body, ...state };
}
