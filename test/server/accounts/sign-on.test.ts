import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { toAccountSettings } from "../../../server/accounts/settings.ts";
import { connectTo } from "../../support/pier.ts";
import { CLIENT, startProvider, visitProvider } from "../../support/services/oidc.ts";
import { reservePort } from "../../support/services/ports.ts";
import { onBothDatabases, startTeam } from "../../support/team.ts";

const newVerifier = () => randomBytes(32).toString("hex");
const person = (sub, email, more) => ({ sub, email, email_verified: true, ...more });

async function start(options = {}, providerOptions = {}) {
  const port = await reservePort();
  const provider = await startProvider(`http://127.0.0.1:${port}/`, providerOptions);
  const client = { oidcIssuer: `${provider.issuer}/`, oidcClientId: CLIENT.id, oidcClientSecret: CLIENT.secret };
  const world = await startTeam({ port, ...client, ...options });
  const post = async (step, body) => {
    const response = await fetch(`${world.host.url}/api/sign-on/${step}`, {
      method: "POST",
      body: JSON.stringify(body),
    });
    const answer = await response.json();
    if (!response.ok) throw new Error(answer.error.message);
    return answer;
  };
  const visit = async (who) => {
    provider.person = who;
    const verifier = newVerifier();
    return { verifier, query: await visitProvider((await post("start", { verifier })).url) };
  };
  /** Resolves with the account that the person gets. */
  const signOn = async (who) => {
    const { token } = await post("finish", await visit(who));
    return (await connectTo(world.host.url, token)).access.user;
  };
  return { ...world, provider, post, visit, signOn };
}

onBothDatabases((database) => {
  test("a listed person is recognised once by a verified address, and from then on only by their subject", async () => {
    const { admin, signOn } = await start(await database());
    const { id } = await admin.team.add({ name: "Kim", email: "kim@example.com" });
    for (const email_verified of [false, undefined]) {
      await expect(signOn(person("1", "kim@example.com", { email_verified }))).rejects.toThrow(/not verified/);
    }
    await expect(signOn(person("1", "\u212aim@example.com"))).rejects.toThrow(/not on this server's list/);

    expect(await signOn(person("1", "Kim@EXAMPLE.com", { name: "Other" }))).toMatchObject({ id, name: "Kim" });
    expect(await signOn(person("1", "new@elsewhere.test", { email_verified: false }))).toMatchObject({ id });
    await expect(signOn(person("2", "kim@example.com"))).rejects.toThrow(/Another account at the provider/);
    expect((await admin.devices.list(id)).devices).toHaveLength(2);

    const types = (await admin.team.audit()).events.map(({ type }) => type);
    expect(types.sort()).toEqual(["sign_in_refused", "sign_in_refused", "signed_in", "signed_in", "user_added"]);
  });

  test("a listed domain makes members, and whoever was removed stays out until they are added again", async () => {
    const { admin, host, signOn } = await start(await database(), { conformIdTokenClaims: false });
    await admin.team.listDomain(" @Example.com", { workspaces: [host.workspace], budget: 5 });
    for (const email of ["a@sub.example.com", "a@example.com.test", "example.com@other.test"]) {
      await expect(signOn(person(email, email))).rejects.toThrow(/not on this server's list/);
    }
    const ann = person("1", "ann@example.com", { name: "Ann" });
    const { id } = await signOn(ann);
    await signOn(person("2", "ann2@example.com", { name: "ann" }));
    await signOn(person("3", "owner@example.com"));
    const { users } = await admin.team.users();
    expect(users.map(({ name }) => name)).toEqual(["Ann", "ann 2", "owner 2"]);
    expect(users[0]).toMatchObject({ admin: false, trusted: false, workspaces: [host.workspace], budget: 5 });

    await admin.team.remove(id);
    for (const again of [ann, { ...ann, email: "renamed@example.com" }, { ...ann, sub: "4" }]) {
      await expect(signOn(again)).rejects.toThrow(/not on this server's list/);
    }
    const readded = await admin.team.add({ name: "Ann", email: ann.email });
    expect(await signOn(ann)).toMatchObject({ id: readded.id });

    await admin.team.unlistDomain("example.com");
    await expect(signOn(person("5", "late@example.com"))).rejects.toThrow(/not on this server's list/);
  });
});

test("the provider's answer works once, and only with the verifier that began the sign-on", async () => {
  const { admin, post, visit } = await start({ oidcClientSecret: undefined }, { secret: null });
  await admin.team.listDomain("example.com");
  const [ann, eve] = [await visit(person("1", "ann@example.com")), await visit(person("1", "ann@example.com"))];
  await expect(post("finish", { ...ann, verifier: eve.verifier })).rejects.toThrow(/did not succeed/);
  const swapped = new URLSearchParams(eve.query);
  swapped.set("code", new URLSearchParams(ann.query).get("code"));
  await expect(post("finish", { ...eve, query: String(swapped) })).rejects.toThrow(/did not succeed/);

  expect((await post("finish", eve)).token).toMatch(/^user_/);
  await expect(post("finish", eve)).rejects.toThrow(/did not succeed/);
  await expect(post("finish", await visit(undefined))).rejects.toThrow(/cancelled or refused/);
});

test("the same subject at another issuer is another person, and a wrong secret or issuer is named", async () => {
  const { admin, host, signOn, provider, post } = await start();
  await admin.team.add({ name: "Ann", email: "ann@example.com" });
  await signOn(person("1", "ann@example.com"));

  const other = await startProvider(`${host.url}/`);
  other.person = person("1", "stranger@example.com");
  await host.restart({ oidcIssuer: other.issuer });
  await expect(signOn(undefined)).rejects.toThrow(/not on this server's list/);
  await host.restart({ oidcIssuer: provider.issuer, oidcClientSecret: "wrong" });
  await expect(signOn(person("1", "ann@example.com"))).rejects.toThrow(/client/);
  await host.restart({ oidcIssuer: `${provider.issuer}/realms/none` });
  await expect(post("start", { verifier: newVerifier() })).rejects.toThrow(/check --oidc-issuer/);
});

test("the issuer is taken as people type it, and only over HTTPS or on loopback", () => {
  const issuerOf = (oidcIssuer) => toAccountSettings({ oidcIssuer, oidcClientId: "pier" }).signOn.issuer.href;
  expect(issuerOf(" HTTPS://ID.example.com/realm/.well-known/openid-configuration\r")).toBe(
    "https://id.example.com/realm",
  );
  for (const typed of ["http://id.example.com", "id.example.com"]) expect(() => issuerOf(typed)).toThrow(/https URL/);
  expect(() => issuerOf("")).toThrow(/go together/);
});
