/** An OAuth provider on loopback. pi's own Radius login talks to it, so the three flows under test are pi's real ones. */

import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { putInPi } from "../files.ts";
import { startModel } from "./model.ts";

export const USER_CODE = "WDJB-MJHT";

/** Gives pi the provider `acme`, with the model `acme/m`. */
export async function startOAuth() {
  const model = await startModel();
  const grants = new Map();
  const oauth = { model, accessToken: `access-${randomUUID()}`, deviceApproved: false };

  function token(form) {
    const tokens = { access_token: oauth.accessToken, refresh_token: "refresh", expires_in: 3600 };
    if (form.has("device_code")) return oauth.deviceApproved ? tokens : { error: "authorization_pending" };
    const code = form.get("code");
    const challenge = createHash("sha256").update(form.get("code_verifier")).digest("base64url");
    const isGranted = grants.get(code) === `${challenge} ${form.get("redirect_uri")}`;
    grants.delete(code);
    return isGranted ? tokens : { error: "invalid_grant", error_description: `The code ${code} is not known` };
  }

  function authorize(query) {
    const code = `code-${randomUUID()}`;
    grants.set(code, `${query.get("code_challenge")} ${query.get("redirect_uri")}`);
    return `${query.get("redirect_uri")}?${new URLSearchParams({ code, state: query.get("state") })}`;
  }

  const server = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, oauth.url);
    const json = (body) => response.writeHead(body.error ? 400 : 200).end(JSON.stringify(body));
    if (pathname === "/v1/oauth") return json({ authorizationEndpoint: `${oauth.url}/authorize` });
    if (pathname === "/v1/oauth/token") return json(token(new URLSearchParams(await text(request))));
    if (pathname === "/authorize") return response.writeHead(302, { location: authorize(searchParams) }).end();
    if (pathname === "/v1/oauth/device") {
      const verification_uri = `${oauth.url}/device`;
      return json({ device_code: "device", user_code: USER_CODE, verification_uri, expires_in: 600, interval: 1 });
    }
    if (pathname === "/device") oauth.deviceApproved = true;
    response.end("Done");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  oauth.url = `http://127.0.0.1:${server.address().port}`;
  onTestFinished(() => {
    model.close();
    server.closeAllConnections();
    server.close();
  });

  const models = [{ id: "m", api: "openai-completions", baseUrl: model.url }];
  putInPi("models.json", { providers: { acme: { name: "Acme", oauth: "radius", baseUrl: oauth.url, models } } });
  return oauth;
}

/** Where a browser ends up after the provider's page. On another machine, that page does not load. */
export async function redirectOf(link) {
  return (await fetch(link, { redirect: "manual" })).headers.get("location");
}
