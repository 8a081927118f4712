/** Writes a launchd agent's property list. See launchd.plist(5). */

import { NOTICE, type Service } from "./manager.ts";

export const LABEL = "pi-pier";

type Value = string | number | boolean | string[] | { [key: string]: Value };

export function propertyList(service: Service): string {
  const agent = {
    Label: LABEL,
    ProgramArguments: service.command,
    WorkingDirectory: service.directory,
    EnvironmentVariables: service.environment,
    StandardOutPath: service.logFile,
    StandardErrorPath: service.logFile,
    RunAtLoad: true,
    KeepAlive: true,
    ExitTimeOut: Math.ceil(service.stopTimeoutMs / 1000),
    // Otherwise launchd limits the CPU and the disk for the server, and for every build that its agents run.
    ProcessType: "Interactive",
  };
  return `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- ${NOTICE} -->
<plist version="1.0">
${linesOf(agent, "the service").join("\n")}
</plist>
`;
}

/** `name` says where the value is, for an error that must not show the value, which may be a secret. */
function linesOf(value: Value, name: string): string[] {
  if (typeof value === "boolean") return [`<${value}/>`];
  if (typeof value === "number") return [`<integer>${value}</integer>`];
  if (typeof value === "string") return [`<string>${escapeText(value, name)}</string>`];
  if (Array.isArray(value)) {
    const members = value.flatMap((member) => linesOf(member, name));
    return element("array", members);
  }
  const entries = Object.entries(value).flatMap(([key, member]) => [`<key>${key}</key>`, ...linesOf(member, key)]);
  return element("dict", entries);
}

function element(tag: string, lines: string[]): string[] {
  return [`<${tag}>`, ...lines.map((line) => `  ${line}`), `</${tag}>`];
}

function escapeText(text: string, name: string): string {
  if (/[^\P{Cc}\t\n\r]/u.test(text)) throw new Error(`launchd cannot take ${name}, which has a control character.`);
  return text.replace(/[&<>\r]/g, (character) => `&#${character.charCodeAt(0)};`);
}
