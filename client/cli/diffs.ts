/** Shows the agent's changes to files as diffs. */

import type { Block, Item, Session } from "../index.ts";
import { paint, type Style } from "./screen.ts";

const DIFF_LINES = 200;
const LINE_LENGTH = 500;
/** A longer diff is not fetched, since only its first lines would be shown. */
const FETCHED_BYTES = 4 * 1024 * 1024;

const FILE_TOOLS = ["edit", "write"];
const STYLES: Record<string, Style> = { "+": "green", "-": "red", "@": "cyan" };

type Details = Extract<Block, { type: "details" }>;

/** The diffs in tools' results. An item holds only the start of a long diff, so the rest is fetched. */
export class Diffs {
  /** By the item's id. The text is undefined until it has been fetched. */
  private readonly fetches = new Map<string, { text?: string; done: Promise<void> }>();

  /** @param fetched Called whenever another diff is ready. */
  constructor(
    private readonly session: Session,
    private readonly fetched: () => void,
  ) {}

  /** Whether `take` can be called for this item. If not, this starts to fetch what is missing. */
  isReady(item: Item): boolean {
    const details = detailsOf(item);
    if (!details?.full || details.full.bytes > FETCHED_BYTES) return true;
    if (!this.fetches.has(item.id)) this.fetches.set(item.id, { done: this.fetch(item.id, details) });
    return this.fetches.get(item.id)?.text !== undefined;
  }

  /** The diff as it is shown, or undefined if the item has none. */
  take(item: Item): string | undefined {
    const patch = fieldsOf(this.fetches.get(item.id)?.text ?? detailsOf(item)?.text ?? "").patch;
    this.fetches.delete(item.id);
    return typeof patch === "string" ? drawPatch(patch) : undefined;
  }

  async allFetched(): Promise<void> {
    await Promise.all([...this.fetches.values()].map(({ done }) => done));
  }

  private async fetch(id: string, details: Details): Promise<void> {
    // Without its diff, the result is shown like that of any other tool.
    const text = await this.session.fullText(details).catch(() => "");
    Object.assign(this.fetches.get(id) ?? {}, { text });
    this.fetched();
  }
}

/** The file that a call of `edit` or `write` names. Its other arguments are better read in the diff that follows. */
export function fileOfCall(tool: string, json: string): string | undefined {
  const { path } = FILE_TOOLS.includes(tool) ? fieldsOf(json) : {};
  return typeof path === "string" ? path : undefined;
}

/**
 * The arguments of a call of `edit` as a diff, with nothing left out. Undefined if they hold anything that a diff would
 * not show, since a person approves the call on what is shown.
 */
export function drawProposedEdit(json: string): string | undefined {
  const { path, edits, ...others } = fieldsOf(json);
  if (typeof path !== "string" || !Array.isArray(edits) || Object.keys(others).length > 0) return undefined;
  const lines: string[] = [];
  for (const edit of edits as unknown[]) {
    const { oldText, newText, ...rest } = Object(edit) as Record<string, unknown>;
    if (typeof oldText !== "string" || typeof newText !== "string" || Object.keys(rest).length > 0) return undefined;
    lines.push("@@", marked("-", oldText), marked("+", newText));
  }
  return [visible(path), ...lines.join("\n").split("\n").map(drawLine)].join("\n");
}

function marked(sign: string, text: string): string {
  return sign + text.replaceAll("\n", `\n${sign}`);
}

function drawPatch(patch: string): string | undefined {
  const all = patch.replace(/\r?\n$/, "").split(/\r?\n/);
  const start = all.findIndex((line) => line.startsWith("@@"));
  if (start === -1) return undefined;
  const lines = all.slice(start, start + DIFF_LINES).map((line) => {
    return drawLine(line.length > LINE_LENGTH ? `${line.slice(0, LINE_LENGTH).toWellFormed()}…` : line);
  });
  const hidden = all.length - start - lines.length;
  if (hidden > 0) lines.push(paint("dim", `  … and ${hidden} more ${hidden === 1 ? "line" : "lines"}`));
  return lines.join("\n");
}

function drawLine(line: string): string {
  return paint(STYLES[line.charAt(0)] ?? "dim", `  ${visible(line)}`);
}

/** Control characters are spelt out rather than removed, since they are part of the change. */
function visible(text: string): string {
  return text.replace(/[^\P{Cc}\t]/gu, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

function detailsOf(item: Item): Details | undefined {
  const changedFile = item.kind === "tool" && !item.failed && FILE_TOOLS.includes(item.name);
  return changedFile ? item.content.find((block) => block.type === "details") : undefined;
}

/** Empty if the text is not a JSON object, as when it is only the start of one. */
function fieldsOf(json: string): Record<string, unknown> {
  try {
    return Object(JSON.parse(json));
  } catch {
    return {};
  }
}
