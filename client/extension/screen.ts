/** What the extension draws in pi's terminal. */

import type { CustomEntry, Theme } from "@earendil-works/pi-coding-agent";
import { renderUnicodeCompact } from "uqr";
import wrapAnsi from "wrap-ansi";
import type { Notice, PromptMarker } from "../../local/pier-entries.ts";
import { inert, oneLine } from "../cli/terminal.ts";
import type { Hold } from "./hold.ts";

/** pi's `Component`. */
export interface Drawing {
  render(width: number): string[];
  invalidate(): void;
}

const WAITS = { run: "waiting for the server's run to end", terminal: "waiting, since another terminal holds it" };

export function statusOf({ stage, isAway }: Hold): string | undefined {
  if (stage.name === "failed") return undefined;
  if (stage.name === "takenOver") return "Pier: taken over; this goes on as a branch";
  if (isAway) return "Pier: offline";
  if (stage.name === "connecting") return "Pier: connecting";
  if (stage.name === "waiting") return `Pier: ${WAITS[stage.for]}`;
  return `Pier: ${stage.viewers} watching${stage.capReached ? ", over the spending cap" : ""}`;
}

export function drawSender({ data }: CustomEntry<Partial<PromptMarker>>, theme: Theme): Drawing {
  const { name = "somebody", role = "guest" } = data?.by ?? {};
  return paragraph(oneLine(`From ${name} (${role}), through Pier`), (line) => theme.fg("accent", line));
}

export function drawNotice({ data }: CustomEntry<Partial<Notice>>, theme: Theme): Drawing {
  return paragraph(inert(String(data?.text ?? "")), (line) => theme.fg("dim", line));
}

/** The code is left out of a window that is too narrow for it, since no camera reads one that is cut. */
export function drawLink(url: string, caption: string): Drawing {
  const code = renderUnicodeCompact(url).split("\n");
  const text = paragraph(`${caption}\n${url}`, (line) => line);
  // A code must be dark on light, whatever the terminal's colours are.
  const painted = code.map((row) => ` \x1b[97;40m${row}\x1b[0m`);
  const fits = (width: number): boolean => (code[0]?.length ?? 0) < width;
  return { render: (width) => [...(fits(width) ? painted : []), ...text.render(width)], invalidate: () => {} };
}

/** pi stops if a component draws a line that is wider than the window. */
function paragraph(text: string, paint: (line: string) => string): Drawing {
  let drawn = { width: 0, lines: [] as string[] };
  const render = (width: number): string[] => {
    if (width === drawn.width) return drawn.lines;
    const wrapped = wrapAnsi(text.replaceAll("\t", " "), Math.max(1, width - 2), { hard: true });
    drawn = { width, lines: wrapped.split("\n").map((line) => ` ${paint(line)}`) };
    return drawn.lines;
  };
  const invalidate = (): void => {
    drawn.width = 0;
  };
  return { render, invalidate };
}
