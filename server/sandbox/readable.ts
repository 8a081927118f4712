/** What every sandbox can read: the system's programs, Node and Pier. Everything else is hidden unless it is listed. */

import { existsSync, globSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { inPackage } from "../../local/package.ts";

/** Not all of `/usr`, since images keep their applications, and those their secrets, in `/usr/src`. */
const PROGRAMS = "{,/usr,/usr/local}/{bin,sbin,lib,lib32,lib64,libexec,share,include}";

/** Not all of `/etc`, which holds keys that the server's user may be able to read. */
const SETTINGS = [
  "/etc/{passwd,group,hosts,nsswitch.conf,resolv.conf,protocols,services,localtime,os-release,debian_version}",
  "/etc/{ld.so.cache,ld.so.conf,ld.so.conf.d,alternatives,terminfo,inputrc,bash.bashrc,mime.types,fonts}",
  "/etc/{ssl/certs,ssl/cert.pem,ssl/openssl.cnf,pki/ca-trust,pki/tls/certs,python3*,java-*}",
];

const PIER_ROOT = inPackage(".");

export function systemPaths(): string[] {
  const nodeFolder = dirname(realpathSync(process.execPath));
  // Not all of Pier's own folder, which may be a clone that somebody works in.
  const pier = ["package.json", "dist", "docs"].map((name) => join(PIER_ROOT, name));
  const paths = [
    ...globSync([PROGRAMS, ...SETTINGS]),
    nodeFolder,
    join(nodeFolder, "../lib"),
    ...pier,
    ...moduleFolders(PIER_ROOT),
  ];
  return paths.filter((path) => existsSync(path));
}

/** Where Node looks for the dependencies of a package in `folder`. */
function moduleFolders(folder: string): string[] {
  const parent = dirname(folder);
  return [join(folder, "node_modules"), ...(parent === folder ? [] : moduleFolders(parent))];
}

/** Paths are compared as they really are, since a home folder, or pi's, is often a link. */
export function realPathOf(path: string): string {
  return existsSync(path) ? realpathSync(path) : path;
}
