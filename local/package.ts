import { fileURLToPath } from "node:url";

/**
 * The path of a file in Pier's own package. A path relative to a module would be wrong in the command's bundle, where the
 * module is not in its own place.
 */
export function inPackage(path: string): string {
  return fileURLToPath(new URL(path, import.meta.resolve("pi-pier/package.json")));
}
