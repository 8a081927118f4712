/** Takes the address and the headers, which can hold a key, out of every model in a piece of pi's JSON. */
export function withoutAddress(json: string): string {
  return JSON.stringify(JSON.parse(json), (name, value: unknown) => {
    if (name === "baseUrl") return "";
    return name === "headers" ? undefined : value;
  });
}

/** A pattern is "provider/id" or "provider/*". */
export function matchesModel(pattern: string, { provider, id }: { provider: string; id: string }): boolean {
  return [`${provider}/${id}`, `${provider}/*`].some((name) => name.toLowerCase() === pattern.toLowerCase());
}
