/**
 * The parts of pi's command that its SDK leaves out, loaded from pi's own files since pi does not export them.
 *
 * Copying them would let Pier drift from pi: the list of built-in extensions, of which llama.cpp's has no export, and
 * the set-up of HTTP, with its proxies and time limits.
 */

import type { InlineExtension } from "@earendil-works/pi-coding-agent";

const SDK = import.meta.resolve("@earendil-works/pi-coding-agent");

function load<Exports>(path: string): Promise<Exports> {
  return import(new URL(path, SDK).href);
}

interface Extensions {
  builtInExtensions: Extract<InlineExtension, { name: string }>[];
}

interface HttpDispatcher {
  /** Sets `HTTP_PROXY` and `HTTPS_PROXY`, unless they are set. */
  applyHttpProxySettings(proxy: string | undefined): void;
  /** Replaces the whole process's dispatcher and `fetch`. */
  configureHttpDispatcher(idleTimeoutMs: number): void;
}

export const builtInExtensions = (await load<Extensions>("extensions/index.js")).builtInExtensions;
export const piHttp = await load<HttpDispatcher>("core/http-dispatcher.js");
