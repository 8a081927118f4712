import { globSync, readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { brotliCompressSync, gzipSync } from "node:zlib";
import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";
import oldest from "./browsers.json" with { type: "json" };
import { serviceWorker } from "./service-worker/vite-plugin.js";

const target = [...Object.entries(oldest).map(([name, version]) => name + version), `ios${oldest.safari}`];

/** Names the views in the page, so that they are downloaded beside the entry, and not after it. */
const preloadViews = {
  name: "preload-views",
  transformIndexHtml(_page, { bundle }) {
    const { fileName } = Object.values(bundle).find(({ name }) => name === "views");
    const attrs = { rel: "modulepreload", crossorigin: true, href: `./${fileName}` };
    return [{ tag: "link", attrs, injectTo: "head" }];
  },
};

/** Puts a compressed copy beside each script and style sheet, so that the server has only to send it. */
const precompress = {
  name: "precompress",
  writeBundle({ dir }) {
    const page = readFileSync(`${dir}/index.html`, "utf8");
    for (const name of globSync("assets/*.{js,css}", { cwd: dir })) {
      const bytes = readFileSync(`${dir}/${name}`);
      writeFileSync(`${dir}/${name}.gz`, gzipSync(bytes));
      // Brotli compresses slowly, so it is used only for the files that every visit loads.
      if (page.includes(basename(name))) writeFileSync(`${dir}/${name}.br`, brotliCompressSync(bytes));
    }
  },
};

export default defineConfig({
  // Relative, so that the app works under any path.
  base: "./",
  plugins: [react(), preloadViews, precompress, serviceWorker(target)],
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
