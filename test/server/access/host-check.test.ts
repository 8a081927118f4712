import { readFileSync, statSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { tokenToSubprotocol } from "../../../protocol/index.ts";
import { put, temporaryDirectory } from "../../support/files.ts";
import { http } from "../../support/http.ts";
import { startServer } from "../../support/pier.ts";
import { upgradeStatus } from "../../support/raw.ts";

const bearer = (token) => ({ authorization: `Bearer ${token}` });

/** The statuses of a plain request and of an upgrade, both with the right token. */
async function statuses({ url, token }, headers) {
  const all = { ...bearer(token), ...headers };
  return [(await http(`${url}/healthz`, { headers: all })).status, await upgradeStatus(`${url}/ws`, all)];
}

describe("P9: the token", () => {
  test("is needed on loopback too, and is not taken from a query or a cookie", async () => {
    const { url, token } = await startServer();
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:/);
    expect(await upgradeStatus(`${url}/ws`, bearer(token))).toBe(101);
    expect(await upgradeStatus(`${url}/ws`, {}, ["pier", tokenToSubprotocol(token)])).toBe(101);

    expect(await upgradeStatus(`${url}/ws`, {})).toBe(401);
    expect(await upgradeStatus(`${url}/ws`, bearer(`${token}x`))).toBe(401);
    expect(await upgradeStatus(`${url}/ws`, {}, ["pier", "pier.token.!!"])).toBe(401);
    expect(await upgradeStatus(`${url}/ws?token=${token}`, { cookie: `token=${token}` })).toBe(401);
  });

  test("is not needed for the app or the health checks, which give nothing else away", async () => {
    const { url } = await startServer();
    for (const path of ["/", "/healthz", "/readyz"]) expect((await http(url + path)).status, path).toBe(200);
    for (const path of ["/..%2f..%2fpackage.json", "/pier.db"]) expect((await http(url + path)).status, path).toBe(404);
    expect((await http(`${url}/ws`)).body.error.code).toBe("unauthorized");
  });

  test("is kept for the owner's eyes only, and outlasts a restart", async () => {
    const host = await startServer();
    const { token, dataDir } = host;
    for (const name of ["token", "pier.db"]) expect(statSync(join(dataDir, name)).mode & 0o777).toBe(0o600);
    expect(readFileSync(join(dataDir, "token"), "utf8")).toBe(`${token}\n`);
    await host.restart();
    expect(host.token).toBe(token);
  });

  test("can be saved by an editor that adds a BOM and CRLF", async () => {
    const dataDir = dirname(put(temporaryDirectory(), "token", "\ufeffmy-token\r\n"));
    expect((await startServer({ dataDir })).token).toBe("my-token");
  });
});

describe("P9: Host and Origin", () => {
  test("a foreign Host is refused, whatever the token", async () => {
    const host = await startServer();
    for (const name of ["evil.example", "localhost.evil.example", "evil.example@localhost", "127.0.0.1.evil.example"]) {
      expect(await statuses(host, { host: name }), name).toEqual([403, 403]);
    }
    expect(await statuses(host, { host: "LocalHost:9000" })).toEqual([200, 101]);
  });

  test("only the server's own origin and the allowed ones are admitted, exactly", async () => {
    const host = await startServer({ allowOrigins: ["HTTPS://App.Example:443/"] });
    for (const origin of [host.url, "https://app.example"])
      expect(await statuses(host, { origin })).toEqual([200, 101]);

    const lookAlikes = ["https://app.example.evil.example", "http://app.example", "https://app.example:8443"];
    for (const origin of ["null", "", "http://127.0.0.1:1", `${host.url}.evil.example`, ...lookAlikes]) {
      expect(await statuses(host, { origin }), origin).toEqual([403, 403]);
    }
  });

  test("an allowed origin passes CORS, and can read that its token is wrong", async () => {
    const origin = "http://localhost:5173";
    const { url } = await startServer({ allowOrigins: [origin] });
    const asking = { "access-control-request-method": "GET", "access-control-request-headers": "authorization" };
    const preflight = await http(`${url}/ws`, { method: "OPTIONS", headers: { origin, ...asking } });
    expect(preflight).toMatchObject({ status: 204, headers: { "access-control-allow-headers": "authorization" } });

    const refusal = await http(`${url}/ws`, { headers: { origin, ...bearer("wrong") } });
    expect(refusal).toMatchObject({ status: 401, headers: { "access-control-allow-origin": origin } });
  });
});

test("a session's directory must resolve inside a workspace", async () => {
  const parent = temporaryDirectory();
  const [first, second, outside] = ["work", "other", "work-2"]
    .map((name) => dirname(put(parent, `${name}/..x/f`, "")))
    .map(dirname);
  symlinkSync(outside, join(first, "way-out"));
  const client = await (await startServer({ workspaces: [first, `${second}/`] })).connect();

  for (const [cwd, resolved] of [
    [undefined, first],
    ["..x", join(first, "..x")],
    [second, second],
  ]) {
    expect((await client.create({ cwd })).view.cwd).toBe(resolved);
  }
  for (const cwd of ["..", outside, "way-out", "way-out/..x", "..x/f", "~"]) {
    await expect(client.create({ cwd }), cwd).rejects.toMatchObject({ code: "bad_directory" });
  }
});
