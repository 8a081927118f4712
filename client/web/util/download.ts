import { parse } from "content-disposition";

/** The browser may still be reading the file after the click. */
const KEEP_MS = 60_000;

/** Saves a response as a file, under the name that the server gave it or else under `name`. */
export async function download(response: Response, name: string): Promise<void> {
  const { filename = name } = parse(response.headers.get("content-disposition") ?? "attachment").parameters;
  // Typed as plain bytes, so that the browser never opens an exported page with the app's origin.
  const file = new Blob([await response.blob()], { type: "application/octet-stream" });
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: filename });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEEP_MS);
}
