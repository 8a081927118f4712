import { Fragment, type JSX, memo, useState } from "react";
import Markdown from "react-markdown";
import remarkGfm from "remark-gfm";
import remend from "remend";
import type { Block, Item, LiveBlock, LiveItem, Session, View } from "../index.ts";

export function Transcript({ session, view }: { session: Session; view: View }): JSX.Element {
  return (
    // A reversed column keeps the browser scrolled to the end, unless the reader has scrolled away.
    <div className="scroller">
      <section className="transcript" aria-label="Transcript">
        {view.hasOlder && (
          <button type="button" onClick={() => void session.loadOlder()}>
            Show earlier
          </button>
        )}
        {[...view.items, ...view.live].map((item) => (
          // An item keeps the key of the live one that it replaces, and with it what the reader has unfolded.
          <Fragment key={("replaces" in item && item.replaces) || item.id}>
            {view.gaps.includes(item.id) && <p className="notice">Fetching what was missed…</p>}
            <Entry session={session} item={item} />
          </Fragment>
        ))}
      </section>
    </div>
  );
}

const Entry = memo(function Entry({ session, item }: { session: Session; item: Item | LiveItem }): JSX.Element {
  const live = !("parent" in item);
  const style = item.kind === "tool" || item.kind === "shell" ? "output" : item.kind === "user" ? "plain" : "markdown";
  return (
    <article className={item.kind} aria-busy={live}>
      {item.kind === "tool" && <h2>{`${item.name}: ${toolStatus(item)}`}</h2>}
      {item.kind === "summary" && <h2>Summary of earlier items</h2>}
      {item.content.map((block, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: a block is known by its place, which never changes.
        <Content key={index} session={session} block={block} style={style} live={live} />
      ))}
      {"stopReason" in item && item.stopReason === "aborted" && <p className="notice">Stopped.</p>}
      {"stopReason" in item && item.stopReason === "error" && <p className="error">{item.error}</p>}
    </article>
  );
});

function toolStatus(item: Extract<Item | LiveItem, { kind: "tool" }>): string {
  if ("status" in item) return item.status;
  return item.failed ? "failed" : "done";
}

interface ContentProps {
  session: Session;
  block: Block | LiveBlock;
  style: "markdown" | "plain" | "output";
  live: boolean;
}

function Content({ session, block, style, live }: ContentProps): JSX.Element | null {
  switch (block.type) {
    case "text":
      if (style === "output") return <Output session={session} block={block} />;
      if (style === "plain") return <p className="plain">{block.text}</p>;
      return (
        <Markdown remarkPlugins={[remarkGfm]} disallowedElements={["img"]}>
          {live ? remend(block.text) : block.text}
        </Markdown>
      );
    case "thinking":
      return (
        <details>
          <summary>Thinking</summary>
          <p className="plain">{block.text}</p>
        </details>
      );
    case "toolCall":
      return (
        <div className="call">
          <strong>{block.name}</strong>
          <Output session={session} block={block} />
        </div>
      );
    case "image":
      return <p className="notice">An image ({block.mimeType})</p>;
    default:
      return null;
  }
}

function Output({ session, block }: { session: Session; block: Parameters<Session["fullText"]>[0] }): JSX.Element {
  const [whole, setWhole] = useState<string>();
  return (
    <>
      <pre>{whole ?? block.text}</pre>
      {block.full && whole === undefined && (
        <button type="button" onClick={() => void session.fullText(block).then(setWhole)}>
          Show all
        </button>
      )}
    </>
  );
}
