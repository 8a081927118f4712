import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { temporaryDirectory } from "../files.ts";

/** The paths of a self-signed certificate for 127.0.0.1, and of its key. */
export function makeCertificate() {
  const folder = temporaryDirectory();
  const [cert, key] = [join(folder, "pier.crt"), join(folder, "pier.key")];
  const subject = ["-subj", "/CN=pier", "-addext", "subjectAltName=IP:127.0.0.1"];
  const files = ["-out", cert, "-keyout", key];
  execFileSync("openssl", ["req", "-x509", "-nodes", "-newkey", "ed25519", ...subject, ...files], { stdio: "pipe" });
  return { cert, key };
}
