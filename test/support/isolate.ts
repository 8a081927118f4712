/** Gives every test an empty home and environment, so that pi finds none of the developer's keys or settings. */

import { mkdirSync } from "node:fs";
import { createRequire, enableCompileCache } from "node:module";
import { join } from "node:path";
import { beforeEach } from "vitest";
import { takeSecret } from "../../server/common/secrets.ts";
import { CHILD_OPTIONS, HOOK, USES_BUNDLES } from "./bundles/setup.ts";
import { temporaryDirectory } from "./files.ts";

const KEPT = /^(PATH|LANG|TMPDIR|NODE_ENV|VITEST.*|PIER_TEST_.*)$/;

function emptyEnvironment() {
  for (const name of Object.keys(process.env)) {
    if (!KEPT.test(name)) delete process.env[name];
  }
  process.env.PI_OFFLINE = "1";
  if (USES_BUNDLES) process.env.NODE_OPTIONS = CHILD_OPTIONS;
}

/** A process remembers each secret that a server took from the environment, until it is given another value. */
function forgetSecrets() {
  for (const name of ["PIER_TOKEN", "PIER_WEBHOOK_SECRET", "OPENAI_COMPATIBLE_API_KEY"]) {
    process.env[name] = "";
    takeSecret(name);
  }
}

emptyEnvironment();
enableCompileCache();
if (USES_BUNDLES) createRequire(import.meta.url)(HOOK);

beforeEach(() => {
  forgetSecrets();
  emptyEnvironment();
  process.env.HOME = temporaryDirectory();
  process.env.PI_CODING_AGENT_DIR = join(process.env.HOME, "agent");
  mkdirSync(process.env.PI_CODING_AGENT_DIR);
});
