/** What a link's address means for whoever gets the link. */

/** Whether a link works only on the machine that made it. */
export function isLoopback(url: string): boolean {
  return /^((.+\.)?localhost|127(\.\d+){3}|\[::1?\]|0\.0\.0\.0)$/.test(new URL(url).hostname);
}

const REMEDY =
  "Give the server an HTTPS address, for example with Tailscale or Caddy, and start it with --public-url. " +
  "The manual has the steps, in docs/phone.md.";

/** What will not work on another device at this address, and what to do. Undefined if everything will. */
export function pairingAdvice(url: string): string | undefined {
  if (isLoopback(url)) return `This address works only on this machine, so a phone cannot open it. ${REMEDY}`;
  if (new URL(url).protocol === "https:") return undefined;
  const losses =
    "a phone gets no notifications and cannot open the app offline, and others on the network can read its token";
  return `This address is plain HTTP, so ${losses}. ${REMEDY}`;
}
