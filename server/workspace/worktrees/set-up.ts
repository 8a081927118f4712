/** How a project wants its worktrees prepared. Only a trusted project's set-up may be carried out. */

import { cp, glob, readFile } from "node:fs/promises";
import { join, resolve, sep } from "node:path";
import Type, { type Static } from "typebox";
import { contains } from "../../../local/paths.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { STRICT } from "../../../protocol/scalars.ts";
import { misconfigured } from "../../common/errors.ts";
import { checked } from "../../common/validate.ts";
import { statsOf } from "../disk.ts";

/** The set-up is in pi's own file for a project, since the presence of that file is what makes pi ask about trust. */
const SETTINGS_FILE = ".pi/settings.json";

const SetUp = Type.Object(
  {
    /** Patterns of the files to copy in, relative to the project. */
    copy: Type.Optional(Type.Array(Type.String())),
    /** A shell command to run afterwards. */
    setup: Type.Optional(Type.String()),
  },
  STRICT,
);
export type SetUp = Static<typeof SetUp>;

/** Undefined if the project asks for nothing. */
export async function readSetUp(project: string): Promise<SetUp | undefined> {
  const file = join(project, SETTINGS_FILE);
  if (!(await statsOf(file))) return undefined;
  try {
    const text = new TextDecoder().decode(await readFile(file)).trim();
    const setUp: unknown = JSON.parse(text || "{}")?.pier?.worktree;
    return setUp === undefined ? undefined : checked(SetUp, setUp, "pier.worktree");
  } catch (error) {
    throw misconfigured(`${file} has a mistake: ${messageOf(error)}`, error);
  }
}

/** Never overwrites a file, and copies nothing from outside the project. Resolves with what was copied. */
export async function copyIn(project: string, worktree: string, patterns: string[]): Promise<string[]> {
  const copied: string[] = [];
  const inProject = patterns.map((pattern) => pattern.trim().replace(/^\/+/, ""));
  for await (const name of glob(inProject, { cwd: project })) {
    const source = resolve(project, name);
    if (source === project || !contains(project, source) || name.split(sep).includes(".git")) continue;
    await cp(source, join(worktree, name), { recursive: true, force: false, verbatimSymlinks: true });
    copied.push(name);
  }
  return copied.sort();
}
