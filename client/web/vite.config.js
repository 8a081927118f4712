import { globSync, readFileSync, writeFileSync } from "node:fs";
import { brotliCompressSync, gzipSync } from "node:zlib";
import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";
import oldest from "./browsers.json" with { type: "json" };
import { serviceWorker } from "./service-worker/vite-plugin.js";

const target = [...Object.entries(oldest).map(([name, version]) => name + version), `ios${oldest.safari}`];

/** Puts a compressed copy beside each script and style sheet, so that the server has only to send it. */
const precompress = {
  name: "precompress",
  writeBundle({ dir }) {
    for (const name of globSync("assets/*.{js,css}", { cwd: dir })) {
      const bytes = readFileSync(`${dir}/${name}`);
      writeFileSync(`${dir}/${name}.gz`, gzipSync(bytes));
      // Brotli compresses slowly, so it is used only for the files that every visit loads.
      if (name.startsWith("assets/index-")) writeFileSync(`${dir}/${name}.br`, brotliCompressSync(bytes));
    }
  },
};

export default defineConfig({
  // Relative, so that the app works under any path.
  base: "./",
  plugins: [react(), precompress, serviceWorker(target)],
  worker: { format: "es" },
  build: {
    target,
    cssTarget: target,
    outDir: "../../dist/web",
    emptyOutDir: true,
    // The content security policy admits no font or script as a data URL.
    assetsInlineLimit: 0,
    // A test limits the size of what loads first. Grammars are large, and load on demand.
    chunkSizeWarningLimit: 1000,
  },
});
