/** Serves the web app's files. */

import { join } from "node:path";
import staticFiles, { type FastifyStaticOptions } from "@fastify/static";
import type { FastifyInstance } from "fastify";
import { inPackage } from "../../../local/package.ts";

const WEB_APP = inPackage("dist/web/");

const ASSETS = join(WEB_APP, "assets");

const COMPRESSED = "**/*.{gz,br}";

/** One file's name, and not that of its compressed copy. */
const ASSET_NAME = /^\/?\w[\w.-]{0,200}(?<!\.gz|\.br)$/;

const SERVING: Omit<FastifyStaticOptions, "root"> = {
  decorateReply: false,
  preCompressed: true,
  cacheControl: false,
  // Both come from a file's size and time, which can be the same in two releases of the page or the service worker.
  etag: false,
  lastModified: false,
  // The name of an asset changes with its content.
  setHeaders: (reply, path) => {
    const isAsset = path.startsWith(ASSETS);
    reply.header("cache-control", isAsset ? "public, max-age=31536000, immutable" : "no-cache");
    // The page's requests send Origin and the service worker's do not. If an asset varied by it, the worker would
    // download again what the page has just loaded.
    if (isAsset && !reply.hasHeader("access-control-allow-origin")) reply.removeHeader("vary");
  },
};

/**
 * @param ownsAssetsPath Nothing else is served under `/assets/`, so one route can serve it all. Otherwise each file gets a
 * route, which slows the start.
 */
export async function webAppRoutes(app: FastifyInstance, ownsAssetsPath: boolean): Promise<void> {
  const globIgnore = ownsAssetsPath ? [COMPRESSED, "assets/**"] : [COMPRESSED];
  await app.register(staticFiles, { ...SERVING, root: WEB_APP, wildcard: false, globIgnore });
  if (!ownsAssetsPath) return;
  const allowedPath = (path: string): boolean => ASSET_NAME.test(path);
  await app.register(staticFiles, { ...SERVING, root: ASSETS, prefix: "/assets/", allowedPath });
}
