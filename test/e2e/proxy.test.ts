import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { pier, spawnServer } from "../support/command.ts";
import { put, ROOT, temporaryDirectory } from "../support/files.ts";
import { http } from "../support/http.ts";
import { connectTo, scriptModel, startServer } from "../support/pier.ts";
import { upgradeStatus } from "../support/raw.ts";
import { startNginx, UPGRADE } from "../support/services/nginx.ts";
import { reservePort } from "../support/services/ports.ts";
import { findProgram } from "../support/services/programs.ts";
import { makeCertificate } from "../support/services/tls.ts";
import { ask, lines } from "../support/views.ts";

describe.skipIf(!findProgram("nginx"))("behind nginx", () => {
  test.each([
    ["keeps", "/a/b/", ""],
    ["strips", "/a/b/", "/"],
    ["keeps", "/api/", ""],
    ["strips", "/api/", "/"],
  ])("that %s the prefix %s, the app, the socket, files and links all work", async (_, prefix, target) => {
    await scriptModel();
    const port = await reservePort();
    const base = `http://127.0.0.1:${port}${prefix}`;
    const host = await startServer({ publicUrl: base.slice(0, -1) });
    await startNginx(port, `location ${prefix} { proxy_pass ${host.url}${target}; ${UPGRADE} }`);

    const [, script] = /src="([^"]+)"/.exec((await http(base)).body);
    expect((await http(new URL(script, base).href)).headers["content-type"]).toContain("javascript");
    const headers = { authorization: `Bearer ${host.token}`, origin: new URL(base).origin };
    expect(await upgradeStatus(`${base}ws`, headers)).toBe(101);

    const client = await connectTo(base, host.token);
    const session = await client.create();
    await ask(session, "Through");
    expect(await (await client.export(session.id)).text()).toContain("echo: Through");
    const { url, token } = await (await host.connect()).share(session.id);
    expect(url).toBe(`${base}#token=${token}`);
    expect(lines(await (await connectTo(url)).attach(session.id))).toEqual(lines(session));
  });

  test("pier doctor passes a sound set-up, and names each fault of a bad one", async () => {
    const [port, otherPort] = [await reservePort(), await reservePort()];
    const host = await startServer({
      dataDir: join(process.env.HOME, ".pier"),
      publicUrl: `http://127.0.0.1:${port}/ok/`,
    });
    const sound = `location /ok/ { proxy_pass ${host.url}; ${UPGRADE} }`;
    await startNginx(
      port,
      `${sound} location /plain/ { proxy_pass ${host.url}/; } location / { proxy_pass ${host.url}; }`,
    );
    await startNginx(otherPort, sound);
    const doctor = (url, token = host.token) => pier(["doctor", url], { env: { PIER_TOKEN: token } });

    const { code, stdout } = await pier(["doctor"]);
    expect([code, stdout]).toEqual([
      0,
      expect.stringMatching(/ok +Node.*ok +Data.*ok +Server.*ok +Token.*ok +WebSocket.*warn +Models.*demo/s),
    ]);
    const faults = [
      [doctor(`http://127.0.0.1:${port}/plain/`), /FAIL +WebSocket.*"Upgrade"/],
      [doctor(`http://127.0.0.1:${port}/elsewhere/`), /FAIL +Server.*--public-url/],
      [doctor(`http://127.0.0.1:${otherPort}/ok/`), /FAIL +Token.*--public-url is http/],
      [doctor(host.url, "wrong"), /FAIL +Token.*wrong/],
      [doctor(`http://127.0.0.1:${otherPort}/ok/`, ""), /FAIL +Token.*PIER_TOKEN/],
      [
        pier(["doctor", "--data-dir", put(process.env.HOME, "file", "")]),
        /FAIL +Data.*not a directory.*FAIL +Server.*pier serve.*skip +Extensions.*running server/s,
      ],
    ];
    for (const [outcome, pattern] of faults)
      expect(await outcome).toMatchObject({ code: 1, stdout: expect.stringMatching(pattern) });
  });
});

test("--public-url admits its own host and origin exactly, and a refusal names it", async () => {
  const { url, token } = await startServer({ publicUrl: "HTTPS://Pier.Example:443/a/b" });
  const attempt = async (headers) => {
    const all = { authorization: `Bearer ${token}`, host: "pier.example", ...headers };
    const { status, body } = await http(`${url}/a/b/healthz`, { headers: all });
    if (status === 403) expect(body.error.message).toContain("--public-url is https://pier.example/a/b/");
    return [status, await upgradeStatus(`${url}/a/b/ws`, all)];
  };
  expect(await attempt({ origin: "https://pier.example" })).toEqual([200, 101]);
  for (const origin of [
    "null",
    "http://pier.example",
    "https://pier.example.evil.example",
    "https://pier.example:8443",
  ]) {
    expect(await attempt({ origin }), origin).toEqual([403, 403]);
  }
  expect(await attempt({ host: "evil.example", "x-forwarded-host": "pier.example" })).toEqual([403, 403]);
  expect(await http(`${url}/a/b`)).toMatchObject({ status: 308, headers: { location: "/a/b/" } });
  await expect(startServer({ publicUrl: "pier.example" })).rejects.toThrow(/--public-url/);
});

test.skipIf(!findProgram("openssl"))("--tls-cert and --tls-key serve TLS, and local commands still work", async () => {
  const folder = temporaryDirectory();
  const { cert, key } = makeCertificate();
  const fromWindows = put(folder, "crlf.crt", `\ufeff${readFileSync(cert, "utf8").replaceAll("\n", "\r\n")}`);
  await scriptModel();
  const host = await spawnServer(["--tls-cert", fromWindows, "--tls-key", key]);
  expect(host.url).toMatch(/^https:/);
  const remote = { env: { PIER_URL: host.url, PIER_TOKEN: host.token, NODE_EXTRA_CA_CERTS: cert } };
  expect((await pier(["-p", "Sealed"], remote)).stdout).toBe("echo: Sealed\n");
  expect((await pier(["doctor"], remote)).code).toBe(0);
  expect((await pier(["ls"])).stdout).toContain("Sealed");

  await expect(startServer({ tlsCert: cert })).rejects.toThrow(/go together/);
  await expect(startServer({ tlsCert: key, tlsKey: cert })).rejects.toThrow(/no CERTIFICATE/);
  await expect(startServer({ tlsCert: cert, tlsKey: makeCertificate().key })).rejects.toThrow(/certificate's own/);
});

test("binding beyond loopback with neither TLS nor a public URL prints a warning", async () => {
  const warns = async (...flags) => (await (await spawnServer(flags)).stop()).stderr.includes("without TLS");
  expect(await warns("--host", "0.0.0.0")).toBe(true);
  expect(await warns("--host", "0.0.0.0", "--public-url", "https://pier.example")).toBe(false);
  expect(await warns()).toBe(false);
});

test("pier share, links, revoke and token", async () => {
  const host = await startServer({ dataDir: join(process.env.HOME, ".pier") });
  const { id } = await (await host.connect()).create();
  const { stdout } = await pier(["share", id, "--role", "Driver", "--expires", "1h", "--label", "Ann"]);
  expect(stdout).toMatch(/^http:\S+\/#token=[\w-]+\n$/);
  const { access } = await connectTo(stdout);
  expect([access.role, Math.round((access.expiresAt - Date.now()) / 600_000)]).toEqual(["driver", 6]);
  expect(await pier(["share", id, "--expires", "soon"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("--expires"),
  });

  const [, link] = /^(\w+) +driver .* expires .* Ann\n$/.exec((await pier(["links"])).stdout);
  expect((await pier(["revoke", link])).code).toBe(0);
  await expect(connectTo(stdout)).rejects.toMatchObject({ code: "unauthorized" });
  expect((await pier(["token", "--rotate"])).stdout).toBe(`${host.url}/#token=${host.server.token}\n`);
  expect(host.server.token).not.toBe(host.token);
});

test.each(["", "/assets/pier"])(
  "under the path %j, the app's assets are served, and nothing beside them",
  async (path) => {
    const { url } = await startServer({ publicUrl: `https://pier.example${path}/` });
    const names = readdirSync(join(ROOT, "dist/web/assets")).filter((name) => !/\.(gz|br)$/.test(name));
    const read = (name) => http(`${url}${path}/assets/${name}`);
    for (const name of names) expect((await read(name)).headers["cache-control"], name).toContain("immutable");
    const script = names.find((name) => /^index-.*js$/.test(name));
    for (const name of ["", "missing.js", `${script}.br`]) expect((await read(name)).status, name).toBe(404);
    expect((await http(`${url}${path}/healthz`)).status).toBe(200);
  },
);
