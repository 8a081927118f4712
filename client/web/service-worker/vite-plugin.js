/** Builds the service worker once the app is written, since the worker contains the list of the app's files. */

import { createHash } from "node:crypto";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "vite";

/** Every supported browser takes the fonts in WOFF2, so their other formats are left out. */
const LAZY_FILES = "assets/*.{js,css,woff2}";
const UNHASHED_FILES = ["icon.svg", "icon-192.png", "manifest.webmanifest"];

export function serviceWorker(target) {
  return {
    name: "service-worker",
    async writeBundle({ dir }) {
      await build({
        configFile: false,
        logLevel: "warn",
        publicDir: false,
        define: { RELEASE: JSON.stringify(describeRelease(dir)), "process.env.NODE_ENV": '"production"' },
        build: {
          target,
          outDir: dir,
          emptyOutDir: false,
          // The oldest supported Firefox cannot run a module as a service worker.
          lib: {
            entry: join(import.meta.dirname, "main.ts"),
            formats: ["iife"],
            name: "pier",
            fileName: () => "service-worker.js",
          },
        },
      });
    },
  };
}

function describeRelease(dir) {
  const page = readFileSync(join(dir, "index.html"), "utf8");
  const [, script] = /<script [^>]*src="\.\/([^"]+)"/.exec(page);
  const assets = globSync(LAZY_FILES, { cwd: dir })
    .map((path) => path.replaceAll("\\", "/"))
    .sort();

  // An asset's name changes with its content, so its name is enough.
  const hash = createHash("sha256").update(page).update(assets.join());
  for (const name of UNHASHED_FILES) hash.update(readFileSync(join(dir, name)));

  return {
    id: `release-${hash.digest("hex").slice(0, 16)}`,
    script,
    // The page is stored last, so that a stored page always has its script.
    essential: [...assets.filter((path) => page.includes(path)), ...UNHASHED_FILES, "./"],
    lazy: assets.filter((path) => !page.includes(path)),
  };
}
