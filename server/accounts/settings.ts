/** The server's options that concern accounts. This file and `index.ts` are loaded on every server. */

import { isLoopback } from "../../protocol/reach.ts";
import { misconfigured } from "../common/errors.ts";
import { takeSecret } from "../common/secrets.ts";

/** pi's own tools, each of which reaches the host. */
export const PI_TOOLS = ["read", "bash", "powershell", "edit", "write", "grep", "find", "ls"];

export interface SignOnSettings {
  issuer: URL;
  clientId: string;
  clientSecret: string | undefined;
}

export interface AccountSettings {
  signOn: SignOnSettings | undefined;
  /** Neither a person nor the agent has any way to the host's files, so a member needs no sandbox. */
  isHostOutOfReach: boolean;
}

interface Options {
  oidcIssuer?: string | undefined;
  oidcClientId?: string | undefined;
  oidcClientSecret?: string | undefined;
  directAccess?: boolean | undefined;
  tools?: readonly string[] | undefined;
}

export function toAccountSettings(options: Options): AccountSettings {
  // A change such as "+mine", or a pattern, can leave pi's tools in.
  const isHostsOwn = (name: string): boolean => /^\w[\w-]*$/.test(name) && !PI_TOOLS.includes(name);
  const offersOnlyOwnTools = options.tools?.every(isHostsOwn) ?? false;
  return { signOn: toSignOn(options), isHostOutOfReach: options.directAccess === false && offersOnlyOwnTools };
}

function toSignOn({ oidcIssuer = "", oidcClientId = "", oidcClientSecret }: Options): SignOnSettings | undefined {
  const secretInEnvironment = takeSecret("PIER_OIDC_CLIENT_SECRET");
  const [typed, clientId] = [oidcIssuer.trim(), oidcClientId.trim()];
  if (!typed && !clientId) return undefined;
  if (!typed || !clientId) throw misconfigured("--oidc-issuer and --oidc-client-id go together. Give both.");

  // Providers' pages often show the address of the discovery document.
  const issuer = URL.parse(typed.replace(/\/\.well-known\/openid-configuration\/?$/, ""));
  const isSecure = issuer?.protocol === "https:" || (issuer?.protocol === "http:" && isLoopback(issuer.href));
  if (!issuer || !isSecure)
    throw misconfigured("--oidc-issuer must be an https URL, such as https://accounts.google.com.");
  return { issuer, clientId, clientSecret: oidcClientSecret?.trim() || secretInEnvironment };
}
