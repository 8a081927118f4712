import { Component, type JSX, memo, type ReactNode, useMemo, useState } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import { usePaced } from "../util/paced.ts";
import { Splitter } from "./blocks.ts";
import { CodeBlock } from "./Code.tsx";
import { PLUGINS, UNFINISHED_PLUGINS } from "./dialect.ts";
import { Maths } from "./Maths.tsx";

/** A longer block is shown as plain text, because parsing it would freeze the page. */
const LONGEST_BLOCK = 200_000;

/** A block that cannot be cut, such as a table or code, is drawn less often as it grows, to leave time for typing. */
const CHARACTERS_PER_MS = 40;
const LONGEST_WAIT_MS = 1000;

const COMPONENTS: Components = {
  a: ({ href, children }) => <SafeLink href={href}>{children}</SafeLink>,
  // Fetching an image would tell its host whatever the model had put in the address.
  img: ({ src, alt }) => <SafeLink href={src}>Image: {alt || src}</SafeLink>,
  pre: ({ node }) => {
    const [code] = node?.children ?? [];
    if (code?.type !== "element") return null;
    const text = code.children.map((child) => (child.type === "text" ? child.value : "")).join("");
    const language = /language-([^,]+)/.exec(String(code.properties.className))?.[1];
    return language === "math" ? (
      <Maths tex={text} display />
    ) : (
      <CodeBlock code={text.replace(/\n$/, "")} language={language} />
    );
  },
  code: ({ className, children }) =>
    className?.startsWith("math-") ? (
      <Maths tex={String(children)} display={className === "math-display"} />
    ) : (
      <code>{children}</code>
    ),
  table: ({ children }) => (
    <div className="table" tabIndex={0}>
      <table>{children}</table>
    </div>
  ),
  input: ({ checked }) => <input type="checkbox" checked={checked} disabled aria-label={checked ? "Done" : "To do"} />,
};

/** A text that was streamed keeps its blocks when it ends, so that no element on the screen is recreated. */
export const Markdown = memo(function Markdown({ text, live = false }: { text: string; live?: boolean }): JSX.Element {
  const [splitter] = useState(() => (live ? new Splitter() : undefined));
  const wait = live && splitter ? Math.min(splitter.openLength(text) / CHARACTERS_PER_MS, LONGEST_WAIT_MS) : 0;
  const shown = usePaced(text, wait);
  const blocks = useMemo(() => splitter?.split(shown) ?? [shown], [splitter, shown]);
  return (
    <div className="markdown">
      {blocks.map((block, index) => (
        <Block key={index} text={block} unfinished={live && index === blocks.length - 1} />
      ))}
    </div>
  );
});

const Block = memo(function Block({ text, unfinished }: { text: string; unfinished: boolean }): JSX.Element {
  const plain = <p className="plain">{text}</p>;
  if (text.length > LONGEST_BLOCK) return plain;
  return (
    <Otherwise show={plain}>
      <ReactMarkdown remarkPlugins={unfinished ? UNFINISHED_PLUGINS : PLUGINS} components={COMPONENTS}>
        {text}
      </ReactMarkdown>
    </Otherwise>
  );
});

/** Links only to absolute URLs. A relative link could pass a token or a session to this page. */
function SafeLink({ href = "", children }: { href: string | undefined; children: ReactNode }): JSX.Element {
  const url = URL.parse(href);
  if (!url || !/^(https?|mailto):$/.test(url.protocol)) return <span>{children}</span>;
  return (
    <a href={url.href} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}

/** An error boundary. Deeply nested text overflows the parser's stack, which must not crash the whole page. */
class Otherwise extends Component<{ show: ReactNode; children: ReactNode }, { failed: boolean }> {
  override state = { failed: false };

  static getDerivedStateFromError(): { failed: boolean } {
    return { failed: true };
  }

  override render(): ReactNode {
    return this.state.failed ? this.props.show : this.props.children;
  }
}
