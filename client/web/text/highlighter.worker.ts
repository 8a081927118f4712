/** Highlights code off the page's thread, since a grammar can take a long time over one line. */

import { createCssVariablesTheme, createHighlighterCore } from "shiki/core";
import { createJavaScriptRegexEngine } from "shiki/engine/javascript";
import { findGrammar } from "./grammars.ts";

export type Token = [text: string, colour: string | undefined];

export interface Job {
  id: number;
  code: string;
  language: string;
}

const theme = createCssVariablesTheme({ name: "pier", variablePrefix: "--code-" });
const starting = createHighlighterCore({ themes: [theme], engine: createJavaScriptRegexEngine({ forgiving: true }) });

async function highlight({ code, language }: Job): Promise<Token[][]> {
  const grammar = findGrammar(language);
  if (!grammar) return [];
  const highlighter = await starting;
  await highlighter.loadLanguage(grammar.load);
  const lines = highlighter.codeToTokensBase(code, {
    lang: grammar.name,
    theme: "pier",
    tokenizeMaxLineLength: 1000,
    // The first line also pays for compiling the grammar, which can take longer than the default allows.
    tokenizeTimeLimit: 5000,
  });
  return lines.map((tokens) => tokens.map(({ content, color }) => [content, color]));
}

addEventListener("message", async ({ data: job }: MessageEvent<Job>) => {
  // A grammar cannot be fetched offline, and the code then stays plain.
  postMessage({ id: job.id, lines: await highlight(job).catch(() => []) });
});
