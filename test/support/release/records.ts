/** What was recorded from a release, as compressed JSON. */

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { put } from "../files.ts";

export function hasRecord({ records }, name) {
  return existsSync(join(records, `${name}.json.gz`));
}

export function saveRecord({ records }, name, record) {
  put(records, `${name}.json.gz`, gzipSync(JSON.stringify(record, null, 2)));
}

export function loadRecord({ records }, name) {
  return JSON.parse(gunzipSync(readFileSync(join(records, `${name}.json.gz`))));
}
