/** Reads and writes one of pi's JSON files, by pi's rules for its syntax and its lock. */

import {
  accessSync,
  constants,
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  statSync,
} from "node:fs";
import { dirname, join, resolve } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { visit } from "jsonc-parser";
import { lock } from "proper-lockfile";
import writeFileAtomic from "write-file-atomic";
import { messageOf, PierError } from "../../../protocol/errors.ts";
import { misconfigured } from "../../common/errors.ts";
import { JsonText } from "./json-text.ts";

const BOM = "\uFEFF";

/** pi takes a lock to be abandoned after 30 seconds. The retries last about half of that. */
const LOCKING = { stale: 30_000, retries: { retries: 35, minTimeout: 20, maxTimeout: 500 } };

interface Rules {
  /** pi allows `//` comments and trailing commas. */
  lenient?: boolean;
  /** pi locks the file that a link points to, and not the link. */
  locksTarget?: boolean;
  /** The file's permissions are cut down to these when it is written. */
  widestMode?: number;
}

export class PiFile {
  constructor(
    private readonly name: string,
    private readonly rules: Rules,
  ) {}

  get path(): string {
    return join(getAgentDir(), this.name);
  }

  /** A missing or empty file reads as an empty object. Throws if pi could not read it. */
  read(): JsonText {
    return this.parse(this.content());
  }

  /** Throws if `change` would fail. Call it before a step that would be wasted or left half done in that case. */
  assertWritable(): void {
    this.read();
    try {
      if (existsSync(this.path)) accessSync(this.path, constants.W_OK);
    } catch (error) {
      throw this.cannotWrite(error);
    }
  }

  /** Replaces the file in one step. It is not touched if `edit` throws or changes nothing. */
  async change(edit: (json: JsonText) => void): Promise<void> {
    try {
      mkdirSync(getAgentDir(), { recursive: true, mode: 0o700 });
      const target = followLinks(this.path);
      const locked = this.rules.locksTarget ? target : this.path;
      const release = await lock(locked, { ...LOCKING, realpath: false, onCompromised: () => {} });
      try {
        // Nothing is awaited meanwhile, since a pi that meets this lock may wait for only 200 ms.
        this.rewrite(target, edit);
      } finally {
        await release().catch(() => {});
      }
    } catch (error) {
      throw error instanceof PierError ? error : this.cannotWrite(error);
    }
  }

  private rewrite(target: string, edit: (json: JsonText) => void): void {
    const content = this.content();
    const json = this.parse(content);
    const before = json.text;
    edit(json);
    if (json.text === before) return;
    if (this.lineOfFault(json.text) !== undefined) throw new Error("Pier could not make this change safely");

    // Renaming would replace even a file that its owner has made read-only.
    this.assertWritable();
    const mode = (statSync(target, { throwIfNoEntry: false })?.mode ?? 0o600) & (this.rules.widestMode ?? 0o777);
    writeFileAtomic.sync(target, (content.startsWith(BOM) ? BOM : "") + json.text, { mode });
  }

  private content(): string {
    try {
      // Bytes that are not UTF-8 would be replaced when the file is written back, so they are an error.
      return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(readFileSync(this.path));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "ENOENT") return "";
      throw misconfigured(`${this.path} cannot be read: ${messageOf(error)}`);
    }
  }

  /** The message gives only a line number. That of `JSON.parse` quotes the file, which may hold keys. */
  private parse(content: string): JsonText {
    const text = content.startsWith(BOM) ? content.slice(1) : content;
    if (text.trim() === "") return new JsonText("{}\n");
    const line = this.lineOfFault(text);
    if (line !== undefined) throw this.broken(`is not valid JSON, at line ${line}`);

    const json = new JsonText(text);
    if (!isRecord(json.get())) throw this.broken("does not hold a JSON object");
    return json;
  }

  private lineOfFault(text: string): number | undefined {
    const { lenient = false } = this.rules;
    let faultLine: number | undefined;
    const onError = (_code: unknown, _offset: number, _length: number, line: number): void => {
      faultLine ??= line + 1;
    };
    const onComment = (offset: number, length: number, line: number): void => {
      if (!lenient || !text.startsWith("//", offset)) onError(undefined, offset, length, line);
    };
    visit(text, { onError, onComment }, { allowTrailingComma: lenient });
    return faultLine;
  }

  private broken(fault: string): PierError {
    return misconfigured(`${this.path} ${fault}. Pier does not change it until it is mended.`);
  }

  private cannotWrite(cause: unknown): PierError {
    return misconfigured(`${this.path} could not be written, and is as it was: ${messageOf(cause)}`);
  }
}

export const AUTH_FILE = new PiFile("auth.json", { locksTarget: true, widestMode: 0o660 });
export const MODELS_FILE = new PiFile("models.json", { lenient: true });
export const SETTINGS_FILE = new PiFile("settings.json", {});

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Unlike `realpath`, this also follows a link to a file that does not exist yet. */
function followLinks(path: string): string {
  try {
    return realpathSync(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    const folder = realpathSync(dirname(path));
    const isLink = lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink();
    return isLink ? followLinks(resolve(folder, readlinkSync(path))) : path;
  }
}
