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

interface Fields {
  type?: unknown;
  id?: unknown;
  timestamp?: unknown;
  message?: { role?: unknown } | null;
}

/** Removes the header's line from `lines`. */
export function takeHeader(lines: JsonLine[], damage: Damage): SessionHeader {
  const [first] = lines;
  if (!first) {
    const reason = damage.repairing ? "has no record of a pi session in UTF-8" : "is empty";
    throw new PierError("bad_file", `The file ${reason}.`);
  }

  const index = lines.findIndex((line) => fieldsOf(line).type === "session");
  const source = lines[index] ?? lines.find(isMessage);
  const fault = "is not the header of a pi session";
  if (!source) throw badLine(first.number, fault);
  if (index !== 0 && !damage.repairing) throw repairableLine(first.number, fault);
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

function isMessage(line: JsonLine): boolean {
  const { type, timestamp, message } = fieldsOf(line);
  return type === "message" && typeof timestamp === "string" && typeof message?.role === "string";
}

function fieldsOf({ value }: JsonLine): Fields {
  return value ?? {};
}
