/** A real OpenID provider on loopback. It requires PKCE, and signs in whoever `provider.person` names without a form. */

import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";
import { onTestFinished, vi } from "vitest";

export const CLIENT = { id: "pier", secret: "fake client secret + for tests" };

/** @param options.secret Null makes Pier a public client. */
export async function startProvider(redirect, { secret = CLIENT.secret, conformIdTokenClaims = true } = {}) {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const control = { issuer: `http://127.0.0.1:${server.address().port}`, person: undefined };

  // It warns that its storage and its keys are only fit for development.
  vi.spyOn(console, "warn").mockImplementation(() => {});
  const credentials = secret ? { client_secret: secret } : { token_endpoint_auth_method: "none" };
  const provider = new Provider(control.issuer, {
    clients: [{ client_id: CLIENT.id, redirect_uris: [redirect], ...credentials }],
    claims: { email: ["email", "email_verified"], profile: ["name"] },
    conformIdTokenClaims,
    cookies: { keys: ["fake key for tests"] },
    features: { devInteractions: { enabled: false } },
    findAccount: (_, accountId) => ({ accountId, claims: () => control.person }),
    pkce: { required: () => true },
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
  });

  async function interact(request, response) {
    if (!control.person) return provider.interactionFinished(request, response, { error: "access_denied" });
    const accountId = control.person.sub;
    const grant = new provider.Grant({ accountId, clientId: CLIENT.id });
    grant.addOIDCScope("openid email profile");
    await provider.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  }
  const answer = provider.callback();
  server.on("request", (request, response) =>
    (request.url.startsWith("/interaction/") ? interact : answer)(request, response),
  );
  return control;
}

/** Follows the provider's redirects as a new browser would, and resolves with the query that it sends Pier. */
export async function visitProvider(start) {
  const cookies = new Map();
  let url = new URL(start);
  while (url.origin === new URL(start).origin) {
    const { headers } = await fetch(url, { redirect: "manual", headers: { cookie: [...cookies.values()].join("; ") } });
    for (const [cookie] of headers.getSetCookie().map((line) => line.split(";")))
      cookies.set(cookie.split("=")[0], cookie);
    url = new URL(headers.get("location"), url);
  }
  return url.search;
}
