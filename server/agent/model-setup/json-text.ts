/**
 * Changes one value in the text of a JSON file, and leaves every other character as it is.
 *
 * jsonc-parser's own `modify` drops the comments beside a member that it removes, and moves those beside one that it
 * adds. So only its parser is used.
 */

import { isDeepStrictEqual } from "node:util";
import { createScanner, getNodeValue, type JSONPath, type Node, parseTree } from "jsonc-parser";

export class JsonText {
  private readonly newline: string;
  private readonly indent: string;

  /** @param text A JSON object. It may have comments and trailing commas. */
  constructor(public text: string) {
    this.newline = text.includes("\r\n") ? "\r\n" : "\n";
    this.indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  }

  get(...path: JSONPath): unknown {
    const node = this.find(path);
    // The copy has ordinary objects. The parser's have no prototype, and so never equal an object literal.
    return node && structuredClone(getNodeValue(node));
  }

  /** Makes any object on the way that is missing. Undefined removes the value, and an index past the end appends. */
  set(path: JSONPath, value: unknown): void {
    if (value === undefined) {
      this.remove(path);
      return;
    }
    if (isDeepStrictEqual(this.get(...path), value)) return;

    const existing = this.find(path);
    const parentPath = path.slice(0, -1);
    const parent = this.find(parentPath);
    const name = path.at(-1) as string | number;
    if (existing) this.splice(existing.offset, endOf(existing), this.format(value, this.indentAt(existing.offset)));
    else if (parent?.children) this.append(parent, name, value);
    else this.set(parentPath, typeof name === "number" ? [value] : { [name]: value });
  }

  private remove(path: JSONPath): void {
    const node = this.find(path);
    if (!node) return;
    const member = node.parent?.type === "property" ? node.parent : node;
    const siblings = member.parent?.children ?? [];
    const previous = siblings[siblings.indexOf(member) - 1];
    const ownComma = this.commaAfter(member);
    const previousComma = previous && this.commaAfter(previous);
    const start = this.text.slice(0, member.offset).search(/(\r?\n[ \t]*)?$/);
    // If something else shares the member's line, the line break stays. It may be what ends a comment.
    const hasOwnLines = /^,?[ \t]*\r?\n/.test(this.text.slice(endOf(member)));

    // From the last change to the first, so that the offsets stay right.
    if (ownComma !== undefined) this.splice(ownComma, ownComma + 1, "");
    this.splice(hasOwnLines ? start : member.offset, endOf(member), "");
    if (ownComma === undefined && previousComma !== undefined) this.splice(previousComma, previousComma + 1, "");
    // If the name was there twice, the earlier one would now count.
    if (member !== node) this.remove(path);
  }

  private append(parent: Node, name: string | number, value: unknown): void {
    const last = parent.children?.at(-1);
    const needsComma = last !== undefined && this.commaAfter(last) === undefined;
    const outer = this.indentAt(parent.offset);
    const inner = outer + this.indent;
    const label = parent.type === "object" ? `${JSON.stringify(name)}: ` : "";
    const member = this.newline + inner + label + this.format(value, inner);

    // After any comment that follows the last member, so that the comment stays beside it.
    const closing = endOf(parent) - 1;
    const contentEnd = this.text.slice(0, closing).trimEnd().length;
    const closesOnOwnLine = this.text.slice(contentEnd, closing).includes("\n");
    if (closesOnOwnLine) this.splice(contentEnd, contentEnd, member);
    else this.splice(contentEnd, closing, member + this.newline + outer);
    if (needsComma) this.splice(endOf(last), endOf(last), ",");
  }

  private find(path: JSONPath): Node | undefined {
    let node = parseTree(this.text, [], { allowTrailingComma: true });
    for (const step of path) {
      if (typeof step === "number") node = node?.type === "array" ? node.children?.[step] : undefined;
      else node = node?.type === "object" ? valueOfProperty(node, step) : undefined;
    }
    return node;
  }

  /** The offset of the comma that follows a member, past any comments. */
  private commaAfter(member: Node): number | undefined {
    const scanner = createScanner(this.text, true);
    scanner.setPosition(endOf(member));
    scanner.scan();
    return this.text[scanner.getTokenOffset()] === "," ? scanner.getTokenOffset() : undefined;
  }

  private indentAt(offset: number): string {
    const line = this.text.slice(this.text.lastIndexOf("\n", offset) + 1, offset);
    return /^[ \t]*/.exec(line)?.[0] ?? "";
  }

  private format(value: unknown, margin: string): string {
    return JSON.stringify(value, null, this.indent).replaceAll("\n", this.newline + margin);
  }

  private splice(start: number, end: number, content: string): void {
    this.text = this.text.slice(0, start) + content + this.text.slice(end);
  }
}

/** Of two properties with one name, the last counts, as in `JSON.parse`. */
function valueOfProperty(object: Node, name: string): Node | undefined {
  return object.children?.findLast(({ children }) => children?.[0]?.value === name)?.children?.[1];
}

function endOf({ offset, length }: Node): number {
  return offset + length;
}
