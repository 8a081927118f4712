import { execFile } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, cpSync, readdirSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { completePath } from "../../../server/workspace/completion.ts";
import { changes, diff } from "../../../server/workspace/review/changes.ts";
import { put, temporaryDirectory } from "../../support/files.ts";
import {
  modified,
  newMarker,
  newRepository,
  prependToPath,
  putProgram,
  repositoryAt,
  wrapGit,
} from "./repositories.ts";

/** A repository in which one file was edited and another only touched. */
function edited() {
  const repository = newRepository();
  repository.commit({ "notes.txt": "one\n", "same.txt": "same\n" });
  put(repository.root, "notes.txt", "one\nmore\n");
  repository.touch("same.txt");
  const marker = newMarker();
  return {
    ...repository,
    marker,
    filter: `${marker.command}; cat`,
    attributes: (text) => put(repository.root, ".git/info/attributes", Buffer.from(`* ${text}\n`, "latin1")),
    configure: (text) => appendFileSync(join(repository.root, ".git/config"), `${text}\n`, "latin1"),
  };
}

async function expectEditShown(confine) {
  expect((await changes(confine)).files).toContainEqual(modified("notes.txt", 1, 0));
  expect((await diff(confine, ".")).patch).toContain("@@ -1 +1,2 @@\n one\n+more\n");
  expect(await completePath(confine, "otes")).toEqual(["notes.txt"]);
}

function filterNamed(name) {
  return ({ attributes, configure, filter }) => {
    attributes(`filter=${name}`);
    configure(`[filter "${name.replace(/["\\]/g, "\\$&")}"]\nclean = "${filter}"\nrequired`);
  };
}

const WAYS = {
  "a filter named with an equals sign": filterNamed("a=b"),
  "a filter named with dots and capitals": filterNamed("A.b.clean"),
  "a filter named with quotes": filterNamed('a"]\\'),
  "a filter whose name is not UTF-8": filterNamed("\xff\xfe"),
  "a filter with an empty name": filterNamed(""),
  "a long-running filter": ({ attributes, git, marker }) => {
    attributes("filter=x");
    git("config", "filter.x.process", marker.program);
  },
  "a filter in an included file": ({ root, attributes, configure, filter }) => {
    attributes("filter=x=y");
    put(root, ".git/first", '[includeIf "gitdir:**"]\npath = second\n');
    put(root, ".git/second", `[filter "x=y"]\nclean = "${filter}"\n`);
    configure("[include]\npath = first");
  },
  "a filter in a working tree's configuration": ({ attributes, git, filter }) => {
    attributes("filter=x=y");
    git("config", "extensions.worktreeConfig", "true");
    git("config", "--worktree", "filter.x=y.clean", filter);
  },
  "a filter that replaces the user's own": ({ attributes, git, filter }) => {
    attributes("filter=x=y");
    git("config", "--global", "filter.x=y.clean", "cat");
    git("config", "filter.x=y.clean", filter);
  },
  "a setting that the user's own filter obeys, as LFS does": ({ attributes, git, marker }) => {
    attributes("filter=lfs");
    git("config", "--global", "filter.lfs.clean", 'eval "$(git config lfs.extension.x.clean)"; cat');
    git("config", "lfs.extension.x.clean", marker.command);
  },
  "a filter, and also spells one inside a setting that is kept": ({ attributes, git, filter }) => {
    attributes("filter=x");
    git("config", "filter.x.clean", filter);
    git("config", "core.checkRoundtripEncoding", `a"\n[filter "x"]\nclean = "${filter}`);
  },
  "a file monitor": ({ git, marker }) => git("config", "core.fsmonitor", marker.program),
  "a hook": ({ root, marker }) => putProgram(root, ".git/hooks/post-index-change", marker.command),
  "a hook in the user's relative folder of hooks": ({ root, git, marker, attributes }) => {
    git("config", "--global", "core.hooksPath", "hooks");
    putProgram(root, "hooks/post-index-change", marker.command);
    // A touched file under a filter is what makes Pier write its copy of the index.
    attributes("filter=x");
    git("config", "filter.x.clean", "grep -v secret");
    put(root, "same.txt", "same\nsecret\n");
    git("add", "same.txt");
    marker.take();
    repositoryAt(root).touch("same.txt");
  },
  "a diff program": ({ git, marker }) => git("config", "diff.external", marker.program),
  "a diff driver": ({ attributes, git, marker }) => {
    attributes("diff=x");
    git("config", "diff.x.command", marker.program);
  },
  "a converter to text": ({ attributes, git, marker }) => {
    attributes("diff=x");
    git("config", "diff.x.textconv", marker.program);
  },
  "a filter in a submodule": ({ root, git, filter }) => {
    const library = newRepository();
    library.commit({ file: "text\n", ".gitattributes": "* filter=x\n" });
    git("submodule", "add", library.root, "library");
    git("commit", "-m", "library");
    git("config", "--file", ".gitmodules", "submodule.library.ignore", "none");
    git("config", "--global", "diff.submodule", "diff");
    const submodule = repositoryAt(join(root, "library"));
    submodule.git("config", "filter.x.clean", filter);
    submodule.touch("file");
  },
};

test.each(Object.keys(WAYS))("nothing is run when a repository names %s", async (way) => {
  const world = edited();
  WAYS[way](world);
  await expectEditShown(world.confine);
  expect(world.marker.take()).toBe(false);
  world.tryGit("diff", "HEAD");
  expect(world.marker.take(), "plain git runs it").toBe(true);
});

test("a git directory that is part of the project's own files runs nothing", async () => {
  const { root, git, marker, filter, attributes } = edited();
  attributes("filter=a=b");
  git("config", "filter.a=b.clean", filter);
  // Such a folder can be committed and cloned, since only the name .git is refused.
  const outer = temporaryDirectory();
  cpSync(join(root, ".git"), join(outer, "docs/embedded"), { recursive: true });
  put(outer, "notes.txt", "one\nmore\n");
  const embedded = repositoryAt(join(outer, "docs/embedded"));
  embedded.git("config", "core.worktree", "../..");
  put(embedded.root, "description", "new\n");
  expect((await diff(embedded.confine, "description")).patch).toContain("+new");
  expect(marker.take()).toBe(false);
  embedded.tryGit("diff", "HEAD", "--");
  expect(marker.take(), "plain git runs it").toBe(true);
});

test("a filter that is added between two runs of git is not run", async () => {
  const { root, confine, marker, filter, attributes, tryGit } = edited();
  attributes("filter=late");
  const config = `$git config --file ${root}/.git/config`;
  wrapGit(`case " $* " in
    *" config "*) ${config} --unset filter.late.clean ;;
    *) ${config} filter.late.clean '${filter}' ;;
  esac`);
  await expectEditShown(confine);
  expect(marker.take()).toBe(false);
  tryGit("diff", "HEAD");
  expect(marker.take(), "plain git runs it").toBe(true);
});

test.each([".", "", "tools"])("a git in the directory is not found through the PATH entry %j", async (entry) => {
  const { root, confine, marker, tryGit } = edited();
  putProgram(join(root, entry), "git", marker.command);
  prependToPath(entry);
  await expectEditShown(confine);
  expect(marker.take()).toBe(false);
  tryGit("status");
  expect(marker.take(), "a plain search finds it").toBe(true);
});

test("the user's own filter does not find its program in the directory either", async () => {
  const { root, confine, git, marker, attributes, tryGit } = edited();
  attributes("filter=x");
  git("config", "--global", "filter.x.clean", "cat -");
  putProgram(root, "cat", marker.command);
  prependToPath(".");
  await expectEditShown(confine);
  expect(marker.take()).toBe(false);
  tryGit("diff", "HEAD");
  expect(marker.take(), "plain git runs it").toBe(true);
});

test("git's variables in the server's environment do not redirect it", async () => {
  const { confine, marker } = edited();
  const other = newRepository();
  Object.assign(process.env, {
    GIT_DIR: join(other.root, ".git"),
    GIT_WORK_TREE: other.root,
    GIT_INDEX_FILE: join(other.root, "index"),
    GIT_EXTERNAL_DIFF: marker.program,
    GIT_DIFF_OPTS: "--unified=0",
    GIT_LITERAL_PATHSPECS: "1",
    GIT_CONFIG: join(other.root, "missing"),
  });
  await expectEditShown(confine);
  expect(marker.take()).toBe(false);
});

/** A clone whose last commit has a file that was never fetched. */
function partialClone() {
  const origin = newRepository();
  origin.commit({ "notes.txt": "one\n" });
  origin.git("config", "uploadpack.allowFilter", "true");
  const clone = repositoryAt(temporaryDirectory());
  clone.git("clone", "--no-checkout", "--filter=blob:none", `file://${origin.root}`, ".");
  return clone;
}

const TRANSPORTS = {
  "upload-pack": (program) => ({ "remote.origin.uploadpack": program }),
  ssh: (program) => ({ "remote.origin.url": "ssh://127.0.0.1/x", "core.sshCommand": program }),
  ext: (program) => ({ "remote.origin.url": `ext::${program}`, "protocol.ext.allow": "always" }),
};

test.each(Object.keys(TRANSPORTS))("a partial clone does not start its program for %s", async (transport) => {
  const { confine, git, tryGit } = partialClone();
  const marker = newMarker();
  for (const setting of Object.entries(TRANSPORTS[transport](marker.program))) git("config", ...setting);
  await expect(changes(confine)).rejects.toThrow(/unable to read.*partial clone, and Pier fetches nothing/);
  await expect(diff(confine, ".")).rejects.toThrow(/partial clone/);
  expect(marker.take()).toBe(false);
  tryGit("diff", "HEAD");
  expect(marker.take(), "plain git runs it").toBe(true);
});

test("a partial clone makes no request, and asks for no credentials", async () => {
  const { root, confine, git } = partialClone();
  const marker = newMarker();
  let requests = 0;
  const server = createServer((_, response) => {
    requests++;
    response.writeHead(401, { "www-authenticate": "Basic", connection: "close" }).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  git("config", "remote.origin.url", `http://127.0.0.1:${server.address().port}/x`);
  git("config", "credential.helper", marker.program);

  await expect(changes(confine)).rejects.toThrow(/partial clone/);
  expect([requests, marker.take()]).toEqual([0, false]);
  const env = { ...process.env, GIT_TERMINAL_PROMPT: "0" };
  await once(execFile("git", ["diff", "HEAD"], { cwd: root, env }), "close");
  expect([requests > 0, marker.take()], "plain git does both").toEqual([true, true]);
});

test("nothing is written to the repository, and nothing is left in the temporary folder", async () => {
  const { root, confine } = edited();
  const stamps = () =>
    readdirSync(root, { recursive: true }).map((name) => [name, statSync(join(root, name), { bigint: true }).ctimeNs]);
  const temporary = temporaryDirectory();
  vi.stubEnv("TMPDIR", temporary);
  onTestFinished(() => vi.unstubAllEnvs());

  const before = stamps();
  await expectEditShown(confine);
  expect(stamps()).toEqual(before);
  put(root, ".git/index", "damaged");
  await expect(changes(confine)).rejects.toThrow(/index/);
  expect(readdirSync(temporary)).toEqual([]);
});
