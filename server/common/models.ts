/** Takes the address and the headers, which can hold a key, out of every model in a piece of pi's JSON. */
export function withoutAddress(json: string): string {
  return JSON.stringify(JSON.parse(json), (name, value: unknown) => {
    if (name === "baseUrl") return "";
    return name === "headers" ? undefined : value;
  });
}
