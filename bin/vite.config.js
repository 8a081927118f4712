/**
 * Bundles the `pier` command from what `tsc` has made. Most of a start would otherwise go to finding and reading about
 * 1,300 small modules. What is loaded only when it is used stays so, in a chunk of its own.
 */

import { defineConfig } from "vite";

export default defineConfig({
  publicDir: false,
  // These two packages have most of those modules, and read no files of their own. Every other package stays outside.
  ssr: { noExternal: ["typebox", "kysely"] },
  build: {
    ssr: "../dist/bin/pier.js",
    target: "esnext",
    outDir: "../dist/bundle",
    emptyOutDir: true,
    license: { fileName: "LICENSES.md" },
    rolldownOptions: { output: { keepNames: true, comments: false } },
  },
});
