import { join } from "node:path";
import { expect, test } from "vitest";
import { headOf } from "../../../server/workspace/checkpoints/head.ts";
import { takeCheckpoint } from "../../../server/workspace/checkpoints/take.ts";
import { put, temporaryDirectory } from "../../support/files.ts";
import { newMarker, newRepository, repositoryAt, wrapGit } from "./repositories.ts";

/** Returns a function that takes a checkpoint, and gives its commit and whether git was started to find that. */
function watchHead(root) {
  const place = { root, store: join(temporaryDirectory(), "store"), dataDir: undefined };
  const marker = newMarker();
  wrapGit(marker.command);
  return async () => {
    const { project } = await takeCheckpoint(place);
    marker.take();
    return { commit: await headOf(root, project), askedGit: marker.take() };
  };
}

const headIn = ({ git }) => git("rev-parse", "HEAD").trim();

test.each(["sha1", "sha256"])("a turn's commit is git's HEAD, however a %s repository stores it", async (format) => {
  const repository = newRepository(`--object-format=${format}`);
  const { root, git, commit } = repository;
  const head = watchHead(root);
  expect(await head()).toEqual({ commit: null, askedGit: true });

  const changes = [
    [() => commit({ a: "1" }), false],
    [() => git("pack-refs", "--all"), true],
    [() => commit({ a: "2" }), false],
    [() => git("checkout", "-b", "mine/one", "HEAD~"), false],
    [() => git("checkout", "-b", "à-part"), true],
    [() => git("checkout", "--detach"), false],
  ];
  for (const [change, askedGit] of changes) {
    change();
    expect(await head()).toEqual({ commit: headIn(repository), askedGit });
  }
});

test("a linked worktree has its own commit, an ignored directory its repository's, and a plain directory none", async () => {
  const repository = newRepository();
  repository.commit({ ".gitignore": "ignored/" });
  put(repository.root, "ignored/a", "");
  const linked = repositoryAt(join(temporaryDirectory(), "linked"));
  repository.git("worktree", "add", linked.root);
  linked.commit({ b: "" });

  expect(await watchHead(linked.root)()).toEqual({ commit: headIn(linked), askedGit: false });
  expect(await watchHead(join(repository.root, "ignored"))()).toEqual({ commit: headIn(repository), askedGit: false });
  expect(await watchHead(temporaryDirectory())()).toEqual({ commit: null, askedGit: false });
});

test("a HEAD that names a file outside the repository is not followed", async () => {
  const { root, commit } = newRepository();
  commit({ marker: `${"a".repeat(40)}\n` });
  const head = watchHead(root);
  await head();
  put(root, ".git/HEAD", "ref: refs/heads/../../../marker\n");
  expect((await head()).commit).toBe(null);
});
