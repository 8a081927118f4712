/** What has changed between two checkpoints. */

import { hash } from "node:crypto";
import { join } from "node:path";
import type { Result } from "../../../protocol/commands.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { byteLength, firstBytes } from "../../../protocol/text.ts";
import type { Span } from "../checkpoints/spans.ts";
import { detailsOf, gitIn, type Place } from "../checkpoints/store.ts";
import { Confine } from "../confine.ts";
import { mapPaced, statsOf } from "../disk.ts";
import { toText } from "../git/paths.ts";
import { pathspecs } from "../git/repository.ts";
import { AS_LIST, asPatch, DIFF, type DiffOptions, newShortlist, RENAMES, readChanges } from "./format.ts";

type Listing = Pick<Result<"changes">, "files" | "truncated">;

export async function changesBetween({ store }: Place, { before, after }: Span, detailed = false): Promise<Listing> {
  const first = newShortlist();
  const command = [...DIFF, ...AS_LIST, ...(detailed ? RENAMES : []), before.tree, after.tree, "--"];
  await readChanges(gitIn(store).records(command), (file, ids) =>
    first.add(detailed ? { ...file, version: hash("sha1", ids, "base64url") } : file),
  );
  return { files: first.sorted(), truncated: first.truncated };
}

/** For a span that ends now. A file that has only become ignored, or too large for checkpoints, was not deleted. */
export async function withoutUncovered({ root }: Place, { files, truncated }: Listing): Promise<Listing> {
  const stillThere = await mapPaced(
    files,
    async ({ path, status }) => status === "deleted" && (await statsOf(join(root, path)))?.isFile(),
  );
  return { files: files.filter((_, index) => !stillThere[index]), truncated };
}

/** What the span's end leaves out and its start did not, such as a new large file. */
export async function newlyOmitted({ store }: Place, { before, after }: Span): Promise<string[]> {
  if (before.details === after.details) return [];
  const earlier = new Map((await detailsOf(store, before)).omitted);
  const added = (await detailsOf(store, after)).omitted.filter(([path]) => !earlier.has(path));
  return added.slice(0, LIMITS.fileEntries).map(([path]) => toText(path));
}

export async function diffBetween(
  { root, store, dataDir }: Place,
  { before, after }: Span,
  path: string,
  options: DiffOptions,
): Promise<Result<"diff">> {
  const confine = new Confine(root, dataDir);
  const paths = [path, options.from ?? []].flat().map((one) => confine.inside(one));
  const command = [...DIFF, ...asPatch(options), before.tree, after.tree, ...pathspecs(confine, paths)];
  const patch = await gitIn(store).text(command, { limit: LIMITS.diffBytes });
  return { patch: firstBytes(patch, LIMITS.diffBytes), truncated: byteLength(patch) > LIMITS.diffBytes };
}
