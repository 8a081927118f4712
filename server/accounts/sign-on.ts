/**
 * Single sign-on with OpenID Connect: the authorization code flow, with PKCE.
 *
 * The browser makes the verifier, and keeps it while it is away. The state and the nonce are derived from it. So the
 * server stores nothing between the two requests, any node can take the second, and the provider's answer is of use only
 * to the tab that began.
 */

import * as openid from "openid-client";
import type { Paired } from "../../protocol/devices.ts";
import { messageOf, PierError } from "../../protocol/errors.ts";
import type { SignOnFinish } from "../../protocol/team.ts";
import { hashOf } from "../access/secrets.ts";
import { misconfigured } from "../common/errors.ts";
import type { Deps } from "./deps.ts";
import { type Identity, recognise } from "./recognising.ts";
import type { SignOnSettings } from "./settings.ts";
import type { SignIns } from "./sign-ins.ts";

const TIMEOUT_SECONDS = 10;

export class SignOn {
  private discovering: Promise<openid.Configuration> | undefined;

  constructor(
    private readonly settings: SignOnSettings,
    private readonly deps: Deps,
    private readonly signIns: SignIns,
  ) {}

  /** Resolves with the provider's address. `app` is the address of the app, to which the provider sends the person back. */
  async start(app: string, verifier: string): Promise<string> {
    const { state, nonce } = derivedFrom(verifier);
    const code_challenge = await openid.calculatePKCECodeChallenge(verifier);
    const request = { redirect_uri: app, scope: "openid email profile", state, nonce, code_challenge };
    return openid.buildAuthorizationUrl(await this.provider(), { ...request, code_challenge_method: "S256" }).href;
  }

  async finish(app: string, { verifier, query, name }: SignOnFinish): Promise<Paired> {
    const callback = Object.assign(new URL(app), { search: query });
    const identity = await identify(await this.provider(), callback, verifier).catch((cause: unknown) => {
      this.deps.log.warn({ reason: reasonOf(cause) }, "a sign-on has failed");
      throw new PierError("unauthorized", `The sign-on did not succeed: ${reasonOf(cause)}. Try again.`);
    });
    return this.signIns.signOn(await recognise(this.deps, identity), name);
  }

  /** A failure is not remembered, so a provider that was down is found when it is back. */
  private provider(): Promise<openid.Configuration> {
    this.discovering ??= discover(this.settings).catch((cause: unknown) => {
      this.discovering = undefined;
      const what = `Could not read the configuration of ${this.settings.issuer.href} (${reasonOf(cause)}).`;
      throw misconfigured(`${what} Try again, or have an admin check --oidc-issuer.`, cause);
    });
    return this.discovering;
  }
}

async function discover({ issuer, clientId, clientSecret }: SignOnSettings): Promise<openid.Configuration> {
  // The settings allow plain HTTP only on loopback.
  const execute = issuer.protocol === "http:" ? [openid.allowInsecureRequests] : [];
  // The document is named, and its issuer compared here, so that a slash at the end of the setting makes no difference.
  const wanted = issuer.href.replace(/\/+$/, "");
  const document = new URL(`${wanted}/.well-known/openid-configuration`);
  const authentication = clientSecret === undefined ? openid.None() : withSecret(clientSecret);
  const provider = await openid.discovery(document, clientId, {}, authentication, {
    execute,
    timeout: TIMEOUT_SECONDS,
  });
  const { issuer: found } = provider.serverMetadata();
  if (URL.parse(found)?.href.replace(/\/+$/, "") !== wanted) throw new Error(`it says that its issuer is ${found}`);
  return provider;
}

/** The standard's default is a header, and some providers take the secret only in the body. */
function withSecret(secret: string): openid.ClientAuth {
  return (server, ...request) => {
    const takesHeader = server.token_endpoint_auth_methods_supported?.includes("client_secret_basic") ?? true;
    return (takesHeader ? openid.ClientSecretBasic : openid.ClientSecretPost)(secret)(server, ...request);
  };
}

async function identify(provider: openid.Configuration, callback: URL, verifier: string): Promise<Identity> {
  const { state, nonce } = derivedFrom(verifier);
  const checks = { pkceCodeVerifier: verifier, expectedState: state, expectedNonce: nonce };
  const tokens = await openid.authorizationCodeGrant(provider, callback, checks);
  const claims = tokens.claims();
  if (!claims) throw new Error("the provider sent no ID token");

  // An address and the word on whether it is verified must come from the same answer.
  const mustAsk = claims.email_verified === undefined && provider.serverMetadata().userinfo_endpoint !== undefined;
  const profile = mustAsk ? await openid.fetchUserInfo(provider, tokens.access_token, claims.sub) : claims;
  const text = (value: unknown): string => (typeof value === "string" ? value : "");
  return {
    subject: `oidc ${hashOf(JSON.stringify([claims.iss, claims.sub]))}`,
    email: text(profile.email),
    // Some providers send it as a string.
    isVerified: String(profile.email_verified) === "true",
    name: text(profile.name),
  };
}

function derivedFrom(verifier: string): { state: string; nonce: string } {
  return { state: hashOf(`state ${verifier}`), nonce: hashOf(`nonce ${verifier}`) };
}

function reasonOf(error: unknown): string {
  const isRefusal = error instanceof openid.AuthorizationResponseError || error instanceof openid.ResponseBodyError;
  if (isRefusal && error.error === "access_denied") return error.error_description ?? "it was cancelled or refused";
  if (isRefusal) return error.error_description ?? error.error;
  if (error instanceof openid.WWWAuthenticateChallengeError) return "the provider refused the client's id or secret";
  return messageOf(error instanceof Error && error.cause instanceof Error ? error.cause : error);
}
