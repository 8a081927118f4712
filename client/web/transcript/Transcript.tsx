/** Decides where the transcript opens, and whether it shows the session's view or an excerpt. */

import { type JSX, type ReactNode, useCallback, useEffect, useRef, useState } from "react";
import type { Session } from "../../index.ts";
import { sent } from "../composer/sending.ts";
import { useSession } from "../state/context.ts";
import { keepPlace, placeAt, repeatedHits } from "../state/places.ts";
import { linkTo, useRoute } from "../state/route.ts";
import { useSignal } from "../util/signal.ts";
import type { Arrival } from "./position/arrival.ts";
import type { Sought } from "./position/hit.ts";
import { RowList, type RowListProps } from "./RowList.tsx";
import { isLoaded, loadBackTo, useExcerpt, useLatest, useNews } from "./source.ts";

/** @param target An item to show, in place of the end. */
export function Transcript({ target, empty }: { target: string | undefined; empty: ReactNode }): JSX.Element {
  const session = useSession();
  const { query } = useRoute();
  const repeats = useSignal(repeatedHits);
  const link = linkTo(session.id, target, query);

  // The session's own link leads back to where the reader last was, even if a hit took them there.
  const lastLink = useRef(link);
  lastLink.current = link;
  useEffect(() => () => keepPlace(linkTo(session.id), placeAt(lastLink.current) ?? "end"), [session]);

  const sought = target ? { item: target, query } : undefined;
  return <AtLink key={`${link} ${repeats}`} link={link} sought={sought} empty={empty} />;
}

function AtLink({ link, sought, empty }: { link: string; sought: Sought | undefined; empty: ReactNode }): JSX.Element {
  const session = useSession();
  // Each arrival draws the rows anew, and `count` is their key.
  const [{ arrival, count }, setState] = useState(() => ({ arrival: firstArrival(session, link, sought), count: 0 }));
  const arrive = useCallback((next: Arrival) => setState((now) => ({ arrival: next, count: now.count + 1 })), []);

  const toLatest = useCallback(
    (how: "assign" | "replace" = "assign") => {
      const own = linkTo(session.id);
      keepPlace(own, "end");
      if (link === own) arrive({ at: "end" });
      else location[how](own);
    },
    [session, link, arrive],
  );

  const missing = arrival.needs;
  useEffect(() => {
    if (!missing) return;
    const show = (loaded: boolean): void => arrive({ at: arrival.at, excerptAround: loaded ? undefined : missing });
    loadBackTo(session, missing).then(show, () => arrive({ at: "end" }));
  }, [session, missing, arrival, arrive]);

  const shared = { link, sought, arrival, arrive };
  if (missing) {
    return (
      <div className="transcript-frame">
        <p className="splash">Finding where you were…</p>
      </div>
    );
  }
  if (arrival.excerptAround)
    return <Excerpt key={count} {...shared} around={arrival.excerptAround} toLatest={toLatest} />;
  return <Latest key={count} {...shared} empty={empty} />;
}

function firstArrival(session: Session, link: string, sought: Sought | undefined): Arrival {
  const place = placeAt(link);
  if (!place && sought) return { at: "hit", excerptAround: isLoaded(session, sought.item) ? undefined : sought.item };
  if (!place || place === "end") return { at: "end" };
  if (isLoaded(session, place.item)) return { at: place };
  // The browser's copy has only the newest page, and the server cannot be asked for the place.
  if (session.view.keptAt !== undefined) return { at: "end" };
  return place.excerpt ? { at: place, excerptAround: place.item } : { at: place, needs: place.item };
}

type Shared = Pick<RowListProps, "link" | "sought" | "arrival" | "arrive">;

function Latest({ empty, ...shared }: Shared & { empty: ReactNode }): JSX.Element {
  const source = useLatest();
  const news = useNews(source.items);
  const blank = source.items.length + source.live.length === 0;
  return (
    <RowList {...shared} source={source} news={news}>
      {blank && empty}
    </RowList>
  );
}

interface ExcerptProps extends Shared {
  around: string;
  toLatest(how?: "assign" | "replace"): void;
}

function Excerpt({ around, toLatest, ...shared }: ExcerptProps): JSX.Element {
  const session = useSession();
  const source = useExcerpt(
    around,
    useCallback(() => toLatest("replace"), [toLatest]),
  );
  useEffect(() => sent.subscribe(toLatest), [toLatest]);
  return (
    <>
      <p className="banner">
        <span>This is an earlier part of the session.</span>
        <a className="button" href={linkTo(session.id)} onClick={() => toLatest()}>
          Back to the latest
        </a>
      </p>
      <RowList {...shared} source={source} leaveExcerpt={toLatest} />
    </>
  );
}
