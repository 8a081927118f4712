/** The programs that some suites need. Without one they are skipped, unless PIER_TEST_REQUIRE_PROGRAMS is set. */

import { existsSync, globSync } from "node:fs";
import { delimiter, join } from "node:path";

const PROGRAMS = {
  bubblewrap: { names: ["bwrap"], install: "bubblewrap, on Linux" },
  socat: { names: ["socat"], install: "socat" },
  ripgrep: { names: ["rg"], install: "ripgrep" },
  chromium: { names: ["chromium", "chromium-browser", "google-chrome"], install: "Chromium (Debian: chromium)" },
  headlessShell: { names: ["chromium-headless-shell", "chrome-headless-shell"], optional: true },
  curl: { names: ["curl"], install: "curl" },
  firefox: { names: ["firefox-esr", "firefox"], install: "Firefox (Debian: firefox-esr)" },
  jq: { names: ["jq"], install: "jq" },
  script: { names: ["script"], install: "script (Debian: bsdutils)" },
  nginx: { names: ["nginx"], install: "nginx (Debian: nginx-light)" },
  initdb: { names: ["initdb"], install: "PostgreSQL (Debian: postgresql)" },
  pgbouncer: { names: ["pgbouncer"], install: "PgBouncer (Debian: pgbouncer)" },
  nats: { names: ["nats-server"], install: "NATS (Debian: nats-server)" },
  openssl: { names: ["openssl"], install: "OpenSSL" },
  prlimit: { names: ["prlimit"], install: "util-linux, on Linux" },
  systemd: { names: ["systemd-analyze"], install: "systemd-analyze, on Linux (Debian: systemd)" },
};

/** The program's path, or undefined. */
export function findProgram(program) {
  const directories = [...process.env.PATH.split(delimiter), "/usr/sbin", ...globSync("/usr/lib/postgresql/*/bin")];
  const candidates = PROGRAMS[program].names.flatMap((name) => directories.map((directory) => join(directory, name)));
  return candidates.find(existsSync);
}

/** Runs once, before all suites. */
export function setup() {
  for (const [program, { install, optional }] of Object.entries(PROGRAMS)) {
    if (optional || findProgram(program)) continue;
    if (process.env.PIER_TEST_REQUIRE_PROGRAMS) throw new Error(`The tests need ${program}. Install ${install}.`);
    console.warn(`Skipping the tests that need ${program}. To run them, install ${install}.`);
  }
}
