import Anser from "anser";
import { type CSSProperties, type JSX, memo } from "react";

/** Output with more changes of colour than this is drawn plain. */
const MOST_SPANS = 5000;

// biome-ignore lint/suspicious/noControlCharactersInRegex: these set a terminal's title or make a link, and draw nothing.
const OPERATING_SYSTEM_COMMAND = /\u001b\][^\u0007\u001b]*(?:\u0007|\u001b\\)/g;

/** Without the lookbehind, a long run of carriage returns would be scanned again from each of them. */
const LINE_END = /(?<!\r)\r*\n/;

/** A command's output, with its colours. */
export const Terminal = memo(function Terminal({ text }: { text: string }): JSX.Element {
  const shown = text.replace(OPERATING_SYSTEM_COMMAND, "").trimEnd().split(LINE_END).map(lastOverwrite).join("\n");
  const spans = Anser.ansiToJson(shown, { use_classes: true, remove_empty: true });
  return (
    <pre className="terminal" tabIndex={0}>
      <code>
        {spans.length > MOST_SPANS
          ? Anser.ansiToText(shown)
          : spans.map((span, index) => (
              <span
                key={index}
                className={span.decorations.map((name) => `ansi-${name}`).join(" ")}
                style={colours(span)}
              >
                {span.content}
              </span>
            ))}
      </code>
    </pre>
  );
});

/** A progress bar draws itself again after each carriage return. */
function lastOverwrite(line: string): string {
  return line.slice(line.lastIndexOf("\r") + 1);
}

function colours({ fg, bg, fg_truecolor, bg_truecolor }: Anser.AnserJsonEntry): CSSProperties {
  return { color: colour(fg, fg_truecolor), backgroundColor: colour(bg, bg_truecolor) };
}

function colour(name: string | null, exact: string): string | undefined {
  if (!name) return undefined;
  if (name === "ansi-truecolor") return `rgb(${exact})`;
  const index = /^ansi-palette-(\d+)$/.exec(name)?.[1];
  if (!index) return `var(--${name.replace("bright-", "")})`;
  return `rgb(${Anser.ansiToJson(`\u001b[38;5;${index}m.`).at(-1)?.fg})`;
}
