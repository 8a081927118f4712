/** A push service on loopback. It checks and decrypts by RFC 8292 and RFC 8291, with none of the sender's code. */

import { createDecipheriv, createECDH, createPublicKey, hkdfSync, randomBytes, verify } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { buffer } from "node:stream/consumers";
import { getCACertificates, setDefaultCACertificates } from "node:tls";
import { expect, onTestFinished } from "vitest";
import { makeCertificate } from "./tls.ts";

function checkVapid(authorization, origin, publicKey) {
  const [, jwt, key] = /^vapid t=(\S+), k=(\S+)$/.exec(authorization);
  expect(key).toBe(publicKey);
  const point = Buffer.from(key, "base64url");
  const [x, y] = [point.subarray(1, 33), point.subarray(33)].map((half) => half.toString("base64url"));
  const signer = createPublicKey({ format: "jwk", key: { kty: "EC", crv: "P-256", x, y } });
  const [header, claims, signature] = jwt.split(".");
  const signed = Buffer.from(`${header}.${claims}`);
  expect(
    verify("sha256", signed, { key: signer, dsaEncoding: "ieee-p1363" }, Buffer.from(signature, "base64url")),
  ).toBe(true);

  const { aud, exp, sub } = JSON.parse(Buffer.from(claims, "base64url").toString());
  expect([aud, sub]).toEqual([origin, expect.stringMatching(/^(mailto|https):/)]);
  expect(exp - Date.now() / 1000).toSatisfy((seconds) => seconds > 0 && seconds <= 24 * 3600);
}

function decrypt(body, { ecdh, auth }) {
  const salt = body.subarray(0, 16);
  const senderKey = body.subarray(21, 21 + body[20]);
  const record = body.subarray(21 + body[20]);
  const info = Buffer.concat([Buffer.from("WebPush: info\0"), ecdh.getPublicKey(), senderKey]);
  const secret = hkdfSync("sha256", ecdh.computeSecret(senderKey), auth, info, 32);
  const derive = (name, bytes) =>
    Buffer.from(hkdfSync("sha256", Buffer.from(secret), salt, `Content-Encoding: ${name}\0`, bytes));
  const decipher = createDecipheriv("aes-128-gcm", derive("aes128gcm", 16), derive("nonce", 12));
  decipher.setAuthTag(record.subarray(-16));
  const padded = Buffer.concat([decipher.update(record.subarray(0, -16)), decipher.final()]);
  return padded.subarray(0, padded.lastIndexOf(2)).toString();
}

/** This process trusts the service. A server in another process needs `NODE_EXTRA_CA_CERTS` set to `cert`. */
export async function startPushService() {
  const { cert, key } = makeCertificate();
  const trusted = getCACertificates();
  setDefaultCACertificates([readFileSync(cert, "utf8")]);
  const browsers = new Map();
  const faults = [];

  const server = createServer({ cert: readFileSync(cert), key: readFileSync(key) }, async (request, response) => {
    const browser = browsers.get(request.url);
    const body = await buffer(request);
    try {
      expect(body.length).toBeLessThanOrEqual(4096);
      checkVapid(request.headers.authorization, service.url, browser.publicKey);
      const text = decrypt(body, browser);
      const push = { ...JSON.parse(text), text, headers: request.headers, at: Date.now() };
      const [status, headers] = browser.answers.shift() ?? [browser.status];
      browser.attempts.push(push);
      if (status === 201) browser.received.push(push);
      response.writeHead(status, headers).end();
    } catch (error) {
      faults.push(error);
      response.writeHead(403).end();
    }
  });
  server.on("connection", () => service.connections++);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    setDefaultCACertificates(trusted);
    server.close().closeAllConnections();
    expect(faults).toEqual([]);
  });

  const service = {
    cert,
    url: `https://127.0.0.1:${server.address().port}`,
    connections: 0,
    /** A browser's subscription. `answers` are the next statuses with their headers, and `status` is the usual one. */
    newBrowser(publicKey) {
      const [path, ecdh, auth] = [`/${browsers.size}`, createECDH("prime256v1"), randomBytes(16)];
      const keys = { p256dh: ecdh.generateKeys("base64url"), auth: auth.toString("base64url") };
      const browser = {
        ...{ publicKey, ecdh, auth, status: 201, answers: [], attempts: [], received: [] },
        subscription: { endpoint: service.url + path, keys },
        gets: (...types) => expect.poll(() => browser.received.map(({ type }) => type)).toEqual(types),
      };
      browsers.set(path, browser);
      return browser;
    },
    async subscribe(client, options) {
      const browser = service.newBrowser(await client.push.publicKey());
      await client.push.subscribe({ ...browser.subscription, ...options });
      return browser;
    },
  };
  return service;
}
