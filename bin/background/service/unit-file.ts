/** Writes a systemd unit. Each kind of setting has its own rules for quoting: see systemd.syntax(7) and systemd.exec(5). */

import { NOTICE, type Service } from "./manager.ts";

export function unitFile(service: Service, environmentFile: string): string {
  const [program = "", ...args] = service.command;
  const command = [quoteProgram(program), ...args.map(quoteArgument)];
  // systemd drops a space at the end of a line, and takes a backslash there to join two lines.
  const directory = service.directory.replace(/[ \\]$/, "$&/");
  const environmentPattern = environmentFile.replace(/[\\*?[\]{}]/g, "\\$&");

  return `# ${NOTICE}
# To add settings that last, use: systemctl --user edit pier

[Unit]
Description=Pier, a session server for the pi coding agent
# Never give up, since a database or an address may be missing for a while after a boot.
StartLimitIntervalSec=0

[Service]
ExecStart=${command.join(" ")}
WorkingDirectory=${barePath(directory)}
EnvironmentFile=${barePath(environmentPattern)}
StandardOutput=append:${barePath(service.logFile)}
StandardError=inherit
# Pier exits with 0 after any stop signal, even one that its own agent sent.
Restart=always
RestartSec=3
# SIGTERM goes to Pier alone, so that tools can finish during the grace period.
KillMode=mixed
TimeoutStopSec=${Math.ceil(service.stopTimeoutMs / 1000)}
# A tool that runs out of memory must not take the server with it.
OOMPolicy=continue

[Install]
WantedBy=default.target
`;
}

/** Variables are kept out of the unit, because systemd shows a unit's settings to other programs. */
export function environmentFile(environment: Record<string, string>): string {
  const lines = Object.entries(environment).map(([name, value]) => `${name}="${value.replace(/["\\`$]/g, "\\$&")}"`);
  return `# ${NOTICE}\n${lines.join("\n")}\n`;
}

function quoteArgument(text: string): string {
  return quote(text).replaceAll("$", () => "$$");
}

/** systemd expands no variable in the program's path, so a dollar sign stays single there. */
function quoteProgram(path: string): string {
  if (/["'\\\p{Cc}]/u.test(path)) throw unfit(path, "a quote, a backslash or a control character");
  return quote(path);
}

function quote(text: string): string {
  if (/^[\w/.:=@+,-]+$/.test(text)) return text;
  const escaped = text
    .replace(/["\\]/g, "\\$&")
    .replaceAll("%", "%%")
    .replace(/\p{Cc}/gu, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return `"${escaped}"`;
}

/** For a setting that takes the rest of its line as it is, and so has no way to write a line break. */
function barePath(path: string): string {
  if (/\p{Cc}/u.test(path)) throw unfit(path, "a line break or another control character");
  return path.replaceAll("%", "%%");
}

function unfit(path: string, what: string): Error {
  return new Error(`systemd cannot use the path ${JSON.stringify(path)}, which has ${what}. Use another directory.`);
}
