import { globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "./support/files.ts";

/** What the files under each folder may import. The first folder that matches decides. */
const ALLOWED = [
  ["protocol/", /^(protocol\/|typebox|cbor-x)/],
  ["local/", /^(local\/|protocol\/|node:|ms$)/],
  ["client/web/", /^(client\/web\/|client\/index\.ts|(?!client\/|server\/|local\/|protocol\/|node:|@earendil))/],
  ["client/cli/", /^(client\/cli\/|client\/(index|address)\.ts|ws$|wrap-ansi$|local\/|protocol\/|node:)/],
  ["client/", /^(client\/[^/]+$|protocol\/)/],
  ["server/session/", /^(server\/session\/|server\/store\/store\.ts|protocol\/|node:crypto|p-limit)/],
  ["server/store/", /^(server\/store\/|protocol\/|node:|kysely|pg$)/],
  ["server/agent/", /^(?!client\/|server\/gateway\/|fastify|@fastify|kysely|ws$)/],
  ["server/", /^(?!client\/|@earendil)/],
  ["bin/", /^(?!@earendil)/],
];

function importsOf(file) {
  const matches = readFileSync(join(ROOT, file), "utf8").matchAll(/(?:\bfrom |\bimport\(|^import )"([^"]+)"/gm);
  return [...matches].map(([, name]) => (name.startsWith(".") ? join(dirname(file), name) : name));
}

test("each part imports only what it may", () => {
  const files = globSync("{protocol,local,client,server,bin}/**/*.{ts,tsx}", { cwd: ROOT });
  const strays = files.flatMap((file) => {
    const [, allowed] = ALLOWED.find(([folder]) => file.startsWith(folder));
    return importsOf(file).flatMap((name) => (allowed.test(name) ? [] : `${file} imports ${name}`));
  });
  expect(importsOf("server/index.ts")).toContain("server/server.ts");
  expect(strays).toEqual([]);
});
