import { globSync, readFileSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

/** Puts a compressed copy beside each script and style sheet, so that the server has only to send it. */
const precompress = {
  name: "precompress",
  writeBundle({ dir }) {
    for (const name of globSync("assets/*.{js,css}", { cwd: dir })) {
      writeFileSync(`${dir}/${name}.gz`, gzipSync(readFileSync(`${dir}/${name}`)));
    }
  },
};

export default defineConfig({
  // Relative, so that the app works under any path.
  base: "./",
  plugins: [react(), precompress],
  worker: { format: "es" },
  build: {
    outDir: "../../dist/web",
    emptyOutDir: true,
    // The content security policy admits no font or script as a data URL.
    assetsInlineLimit: 0,
    // A test holds the size of what loads first. Grammars are large, and load on demand.
    chunkSizeWarningLimit: 1000,
  },
});
