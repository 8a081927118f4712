/** Reads the certificate and key with which the server speaks TLS itself. */

import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { createSecureContext } from "node:tls";
import { expandPath } from "../../local/paths.ts";
import { messageOf } from "../../protocol/errors.ts";
import { misconfigured } from "../common/errors.ts";

export interface Tls {
  cert: string;
  key: string;
  certificate: X509Certificate;
}

export function readTls(certFile: string | undefined, keyFile: string | undefined): Tls | undefined {
  if (!certFile && !keyFile) return undefined;
  if (!certFile || !keyFile) throw misconfigured("--tls-cert and --tls-key go together. Give both, or neither.");

  const cert = readPem(certFile, "--tls-cert", "CERTIFICATE");
  const key = readPem(keyFile, "--tls-key", "PRIVATE KEY");
  try {
    createSecureContext({ cert, key });
    return { cert, key, certificate: new X509Certificate(cert) };
  } catch (error) {
    const advice = "The key must be the certificate's own, and have no passphrase.";
    throw misconfigured(`Cannot use --tls-cert with --tls-key (${messageOf(error)}). ${advice}`, error);
  }
}

function readPem(file: string, flag: string, kind: string): string {
  let text: string;
  try {
    text = new TextDecoder().decode(readFileSync(expandPath(file)));
  } catch (error) {
    throw misconfigured(`Cannot read ${flag} (${messageOf(error)}).`, error);
  }
  if (!text.includes(`${kind}-----`)) throw misconfigured(`${file}, given as ${flag}, has no ${kind} in PEM form.`);
  return text;
}
