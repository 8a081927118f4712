/** A tool call's arguments and result, in the form that suits the tool. */

import { type JSX, useMemo } from "react";
import type { Item } from "../../../index.ts";
import { FileText, type Line, Lines } from "../../text/Code.tsx";
import { fileLines, GAP, patchLines, replacementLines } from "../../text/diffs.ts";
import { languageOf } from "../../text/highlight.ts";
import { Terminal } from "../../text/Terminal.tsx";
import { useFullText } from "../memory.ts";
import { type Arguments, field, parseObject } from "../rows/calls.ts";
import type { LiveOutput, Text } from "../rows/types.ts";
import { Images } from "./Images.tsx";
import { LiveTail, Omission, omittedFromResult } from "./Omission.tsx";

type Result = Extract<Item, { kind: "tool" }>;

interface Props {
  name: string;
  input: Text;
  result: Result | undefined;
  live: LiveOutput | undefined;
}

export function ToolBody({ name, input, result, live }: Props): JSX.Element {
  const json = useFullText(input);
  const patch = field(useFullText(result?.content.find((block) => block.type === "details")), "patch");
  const texts = result?.content.filter((block) => block.type === "text") ?? [];
  const worked = result?.failed === false;
  return (
    <>
      {!(name === "read" && worked) && <Input name={name} json={json} patch={patch} />}
      {live?.content[0]?.text && !result && <LiveTail text={live.content[0].text} />}
      {!(worked && (name === "edit" || name === "write")) &&
        texts.map((text, index) => (
          <Output key={index} text={text} readWith={name === "read" && worked ? json : undefined} />
        ))}
      {result && <Images item={result} />}
    </>
  );
}

/** A call's arguments. The approval dialog shows them too. */
export function Input({
  name,
  json,
  patch,
}: {
  name: string;
  json: string;
  patch?: string | undefined;
}): JSX.Element | null {
  const { lines, language } = useMemo(() => inputLines(name, json, patch), [name, json, patch]);
  return lines.length > 0 ? <Lines lines={lines} language={language} /> : null;
}

interface OutputProps {
  text: Text;
  /** The arguments of the `read` call that produced the text. */
  readWith?: string | undefined;
  /** Says what is missing from the whole text, if anything is. */
  omitted?: (whole: string) => string | undefined;
}

export function Output({ text, readWith, omitted = omittedFromResult }: OutputProps): JSX.Element | null {
  const whole = useFullText(text);
  if (whole.trim() === "") return null;
  const partlyLoaded = text.full && whole === text.text;
  const firstLine = Number(parseObject(readWith ?? "{}")?.offset) || 1;
  return (
    <>
      <Omission note={omitted(whole)} />
      {readWith === undefined ? (
        <Terminal text={whole} />
      ) : (
        <FileText text={whole} language={languageOf(field(readWith, "path") ?? "")} firstLine={firstLine} />
      )}
      <Omission note={partlyLoaded ? "The rest has not been loaded yet." : undefined} />
    </>
  );
}

function inputLines(
  name: string,
  json: string,
  patch: string | undefined,
): { lines: Line[]; language: string | undefined } {
  const parsed = parseObject(json);
  const language = languageOf(field(json, "path") ?? "");
  const plain = (text: string): Line[] => text.split("\n").map((line) => ({ text: line }));
  const [command, code, content] = ["command", "code", "content"].map((one) => field(json, one));

  if (name === "bash" && command !== undefined) return { lines: plain(command), language: "bash" };
  if (name === "codemode" && code !== undefined) return { lines: plain(code), language: "js" };
  if (name === "write" && content !== undefined) {
    const changed = patchLines(patch ?? "");
    return { lines: changed.length > 0 ? changed : fileLines(content), language };
  }
  const edits = name === "edit" && (patch ? patchLines(patch) : editLines(parsed));
  if (edits && edits.length > 0) return { lines: edits, language };
  if (json === "" || json === "{}") return { lines: [], language: undefined };
  return { lines: plain(parsed ? JSON.stringify(parsed, null, 2) : json), language: "json" };
}

/** Early versions of pi had one replacement in a call, and no list. */
function editLines(parsed: Arguments | undefined): Line[] {
  const edits = (Array.isArray(parsed?.edits) ? parsed.edits : [parsed]) as (Arguments | undefined)[];
  return edits.flatMap((edit, index): Line[] => {
    if (typeof edit?.oldText !== "string" || typeof edit.newText !== "string") return [];
    const lines = replacementLines(edit.oldText, edit.newText);
    return index === 0 ? lines : [GAP, ...lines];
  });
}
