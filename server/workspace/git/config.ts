/** Chooses the few settings that git is given in place of a repository's configuration. */

import type { Git } from "./process.ts";

/** These say how files are stored and which are ignored. None can name a program, a remote or more configuration. */
const HARMLESS_SETTINGS = new Set([
  "core.attributesfile",
  "core.autocrlf",
  "core.checkroundtripencoding",
  "core.checkstat",
  "core.eol",
  "core.excludesfile",
  "core.filemode",
  "core.ignorecase",
  "core.longpaths",
  "core.precomposeunicode",
  "core.sparsecheckout",
  "core.sparsecheckoutcone",
  "core.symlinks",
  "core.trustctime",
  "extensions.objectformat",
  "index.sparse",
  "sparse.expectfilesoutsideofpatterns",
]);

/** Any other scope is the repository's. An included file has the scope of the file that includes it. */
const USERS_SCOPES = new Set(["system", "global", "command"]);

/** Every string here is in `latin1`, since git's names and values need not be UTF-8. */
export interface SafeConfig {
  /** A configuration file's whole content. */
  text: string;
  /** The filters whose command the repository adds or overrides. The repository's command is never run. */
  skippedFilters: Set<string>;
  /** The filters of which the repository sets any command, including the one for checking files out. */
  ownFilters: Set<string>;
  /** Whether the repository expects to fetch objects when they are needed. */
  partialClone: boolean;
}

interface Setting {
  /** The whole name: `section.subsection.name`, where only the subsection keeps its case and may hold dots. */
  key: string;
  section: string;
  subsection: string | undefined;
  name: string;
  /** Undefined for a name with no `=`, which means true. */
  value: string | undefined;
}

/** @param git Runs in the real repository, so that the user's `includeIf` sections apply as they do for the user. */
export async function readSafeConfig(git: Git): Promise<SafeConfig> {
  const kept = new Map<string, Setting>();
  const skippedFilters = new Set<string>();
  const ownFilters = new Set<string>();
  let partialClone = false;
  const listing = git.groups(["config", "--list", "--show-scope", "-z"], 2, { encoding: "latin1" });
  for await (const [scope = "", record = ""] of listing) {
    const setting = parseSetting(record);
    const { key, section, subsection, name, value } = setting;
    if (section === "filter" && subsection !== undefined) {
      // git lists the user's files before the repository's.
      if (USERS_SCOPES.has(scope)) kept.set(key, setting);
      if (value === kept.get(key)?.value || name === "required") continue;
      ownFilters.add(subsection);
      if (name === "clean" || name === "process") skippedFilters.add(subsection);
    } else if (HARMLESS_SETTINGS.has(key) || (section === "diff" && name === "binary")) {
      kept.set(key, setting);
    } else if (key === "extensions.partialclone" || (section === "remote" && name === "promisor")) {
      partialClone = true;
    }
  }
  // Version 1 is the one that reads `extensions`.
  const text = ["[core]\nrepositoryformatversion = 1\n", ...[...kept.values()].map(spell)].join("");
  return { text, skippedFilters, ownFilters, partialClone };
}

/** A key cannot hold a newline, so the first newline starts the value. */
function parseSetting(record: string): Setting {
  const newline = record.indexOf("\n");
  const key = newline < 0 ? record : record.slice(0, newline);
  const firstDot = key.indexOf(".");
  const lastDot = key.lastIndexOf(".");
  return {
    key,
    section: key.slice(0, Math.max(firstDot, 0)),
    subsection: firstDot < lastDot ? key.slice(firstDot + 1, lastDot) : undefined,
    name: key.slice(lastDot + 1),
    value: newline < 0 ? undefined : record.slice(newline + 1),
  };
}

function spell({ section, subsection, name, value }: Setting): string {
  const header = subsection === undefined ? `[${section}]` : `[${section} ${quote(subsection)}]`;
  return value === undefined ? `${header}\n${name}\n` : `${header}\n${name} = ${quote(value)}\n`;
}

/** Escapes the only three characters with which a repository could break out of the quotes and add a setting. */
function quote(text: string): string {
  return `"${text.replaceAll("\\", "\\\\").replaceAll('"', '\\"').replaceAll("\n", "\\n")}"`;
}
