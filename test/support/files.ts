/** Files that last for one test. */

import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

export function temporaryDirectory() {
  const path = realpathSync(mkdtempSync(join(tmpdir(), "pier-")));
  onTestFinished(() => rmSync(path, { recursive: true, force: true, maxRetries: 3 }));
  return path;
}

/** Writes text or bytes as they are and anything else as JSON. Returns the path. */
export function put(directory, name, content) {
  const path = join(directory, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === "string" || content instanceof Uint8Array ? content : JSON.stringify(content));
  return path;
}

/** Writes a file of the user's pi set-up, such as `settings.json`. */
export function putInPi(name, content) {
  return put(process.env.PI_CODING_AGENT_DIR, name, content);
}

/** Installs a global extension whose factory is `body`, which sees pi's API as `pi`. */
export function installExtension(body, name = "test") {
  return putInPi(`extensions/${name}.js`, `export default function (pi) {\n${body}\n}`);
}

/** A PNG of one pixel. */
export const PIXEL = new Uint8Array(
  Buffer.from(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==",
    "base64",
  ),
);
