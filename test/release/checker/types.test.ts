/** The check of types, on small pairs of declarations. */

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { put, ROOT } from "../../support/files.ts";
import { findBreaks } from "../../support/release/surface/breaks.ts";
import { describeDeclarations } from "../../support/release/surface/declarations.ts";

/** Each has the released declarations, today's, and the break that is to be found. */
const BREAKING = {
  "an export goes": ["function f(): void; function g(): void", "function f(): void", "g: was removed"],
  "a class becomes only a type": ["class C { a: 1 }", "interface C { a: 1 }", "C: was removed"],
  "a method goes": ["class C { a(): void }", "class C {}", "type C.a: was removed"],
  "a method becomes private": ["class C { a(): void }", "class C { private a }", "type C.a: was removed"],
  "a method accepts less": [
    "class C { a(x: string | number): void }",
    "class C { a(x: string): void }",
    "type C.a(argument 1): no longer accepts number",
  ],
  "an optional parameter goes": ["function f(a?: string): void", "function f(): void", "f(argument 1): was removed"],
  "a parameter is added": ["function f(): void", "function f(a: string): void", "f: needs more arguments"],
  "an overload goes": [
    "function f(a: string): void; function f(a: number): void",
    "function f(a: string): void",
    "f(argument 1): no longer accepts number",
  ],
  "an option goes": ["type Options = { a?: 1; b?: 1 }", "type Options = { a?: 1 }", "type Options.b: was removed"],
  "an option is required": ["type Options = { a?: 1 }", "type Options = { a: 1 }", "type Options.a: is now required"],
  "a list must be mutable": [
    "function f(a: readonly string[]): void",
    "function f(a: string[]): void",
    "f(argument 1): must now be mutable",
  ],
  "a result loses a field": [
    "function f(): Promise<{ a: string; b: string }[]>",
    "function f(): Promise<{ a: string }[]>",
    "f()<0>[].b: was removed",
  ],
  "a result can be null": ["function f(): string", "function f(): string | null", "f(): can now be null"],
  "a result changes class": ["function f(): Uint8Array", "function f(): Blob", "f(): can now be Blob"],
  "a status gains a value": ['type S = "a" | "b"', 'type S = "a" | "b" | "c"', 'type S: can now be "c"'],
  "an error code goes": [
    'type E = "unknown_command" | "a" | "b"',
    'type E = "unknown_command" | "a"',
    'type E: can no longer be "b"',
  ],
  "a callback is told less": [
    "function f(on: (event: { a: 1; b: 1 }) => void): void",
    "function f(on: (event: { a: 1 }) => void): void",
    "f(argument 1)(argument 1).b: was removed",
  ],
  "a constraint tightens": [
    "function f<T extends { a: 1 }>(a: T): T",
    "function f<T extends { a: 1; b: 1 }>(a: T): T",
    "f(argument 1).b: is now required",
  ],
};

const HARMLESS = {
  "exports and members are added": ["class C { a(): void }", "class C { a(): void; b: 1 }; function f(): void"],
  "private members change": ["class C { #private; private a; protected b: 1; c: 1 }", "class C { private d; c: 1 }"],
  "an internal class is renamed": [
    "declare class Old { #private; next: Old; a: 1 }; function f(): Old",
    "declare class New { #private; next: New; a: 1 }; function f(): New",
  ],
  "a function accepts more": ['function f(a: "x", b: 1): void', "function f(a: string, b?: number, c?: 1): void"],
  "options widen": ['type Options = { a: "x" }', 'type Options = { a?: "x" | "y"; b?: 1 }'],
  "a result promises more": ["function f(): { a?: string | null }", "function f(): { a: string; b: 1 }"],
  "a result appears": ["function f(): Promise<void>", "function f(): Promise<string>"],
  "a callback is told more": ["function f(on: (a: 1) => void): void", "function f(on: (a: 1, b: 1) => void): void"],
  "an error code is added": ['type E = "unknown_command" | "a"', 'type E = "unknown_command" | "a" | "b"'],
  "a limit rises": ["const LIMITS: { a: 1 }", "const LIMITS: { a: 2 }"],
  "a constraint loosens": ["function f<T extends { a: 1 }>(a: T): T", "function f<T extends { a?: 1 }>(a: T): T"],
};

let breaks = [];

/** Each case is an entry point, so that the compiler starts only once for each side. */
function describeSide(directory, side) {
  const files = Object.entries({ ...BREAKING, ...HARMLESS }).map(([name, sources], index) => {
    const exported = sources[side].replace(/(^|; )(class|const|function|interface|type) /g, "$1export declare $2 ");
    return [name, put(directory, `case-${index}-${side}.d.mts`, `${exported}\nexport {};`)];
  });
  return describeDeclarations(ROOT, Object.fromEntries(files), (name) => name === "Options");
}

beforeAll(() => {
  const directory = mkdtempSync(join(tmpdir(), "pier-"));
  breaks = findBreaks(describeSide(directory, 0), describeSide(directory, 1));
  return () => rmSync(directory, { recursive: true });
});

test.each(Object.keys(BREAKING))("it is a break when %s", (name) => {
  expect(breaks).toContain(`${name}: ${BREAKING[name][2]}`);
});

test.each(Object.keys(HARMLESS))("it is no break when %s", (name) => {
  expect(breaks.filter((sentence) => sentence.startsWith(`${name}:`))).toEqual([]);
});
