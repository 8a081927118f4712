/** Finds and checks the header of one of pi's session files. */

import { CURRENT_SESSION_VERSION, type SessionHeader } from "@earendil-works/pi-coding-agent";
import { PierError } from "../../../../protocol/errors.ts";
import { badLine, type Damage, repairableLine } from "./damage.ts";
import { idFrom } from "./imported-entry.ts";
import type { JsonLine } from "./json-line.ts";

/** The session ids that pi allows, limited to the length that the protocol allows for an id. */
const SESSION_ID = /^[A-Za-z0-9][\w.-]{0,199}$/;

/** The directory of a session whose header is lost. An empty path would run it in the server's first workspace. */
const UNKNOWN_DIRECTORY = "/unknown-directory";

const NOT_A_HEADER = "is not the header of a pi session";

interface Fields {
  type?: unknown;
  id?: unknown;
  timestamp?: unknown;
  message?: { role?: unknown } | null;
}

/**
 * For a file that is not being repaired. Throws as soon as a line shows that the file's start is unusable, so that the
 * rest need not be uploaded.
 */
export function checkStart(first: JsonLine, latest: JsonLine): void {
  if (isHeader(first)) {
    if (latest === first) checkHeader(first);
  } else if (isHeader(latest) || isMessage(latest)) {
    throw repairableLine(first.number, NOT_A_HEADER);
  }
}

/** Removes the header's line from `lines`. */
export function takeHeader(lines: JsonLine[], damage: Damage): SessionHeader {
  const [first] = lines;
  if (!first) {
    const reason = damage.repairing ? "has no record of a pi session in UTF-8" : "is empty";
    throw new PierError("bad_file", `The file ${reason}.`);
  }

  const index = lines.findIndex(isHeader);
  const source = lines[index] ?? lines.find(isMessage);
  if (!source) throw badLine(first.number, NOT_A_HEADER);
  if (index === -1) {
    damage.warn("the header is lost, so the session has a new id and no directory; give it one with --cwd");
    return headerFor(source);
  }
  lines.splice(index, 1);
  return checkHeader(source);
}

function checkHeader({ number, value }: JsonLine): SessionHeader {
  const { version = 1, id, cwd } = value as Partial<SessionHeader>;
  if (!Number.isInteger(version) || version < 1) throw badLine(number, "has no usable format number");
  if (version > CURRENT_SESSION_VERSION) {
    throw badLine(
      number,
      `says format ${version}, and this release reads 1 to ${CURRENT_SESSION_VERSION}; upgrade Pier`,
    );
  }
  if (typeof id !== "string" || !SESSION_ID.test(id)) throw badLine(number, "has no usable session id");
  if (typeof cwd !== "string" || !/^[^\0]{0,4096}$/.test(cwd)) throw badLine(number, "has no usable cwd");
  return value as SessionHeader;
}

/**
 * Builds a header from the first message alone, so that the file always gets the same session id, even after it grows.
 */
function headerFor(firstMessage: JsonLine): SessionHeader {
  const { id, timestamp } = fieldsOf(firstMessage);
  // Only format 1 has no ids.
  const version = id === undefined ? 1 : CURRENT_SESSION_VERSION;
  return {
    type: "session",
    version,
    id: idFrom(firstMessage.json),
    timestamp: String(timestamp),
    cwd: UNKNOWN_DIRECTORY,
  };
}

function isHeader(line: JsonLine): boolean {
  return fieldsOf(line).type === "session";
}

function isMessage(line: JsonLine): boolean {
  const { type, timestamp, message } = fieldsOf(line);
  return type === "message" && typeof timestamp === "string" && typeof message?.role === "string";
}

function fieldsOf({ value }: JsonLine): Fields {
  return value ?? {};
}
