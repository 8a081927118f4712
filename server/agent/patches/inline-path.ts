/**
 * The path under which pi lists an extension that was given as a named function. pi offers no other way to find such an
 * extension.
 */
export function inlinePath(name: string): string {
  return `<inline:${name}>`;
}
