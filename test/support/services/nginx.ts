/** A real nginx on loopback, in a temporary folder. */

import { expect, onTestFinished } from "vitest";
import { launch } from "../command.ts";
import { put, temporaryDirectory } from "../files.ts";
import { http } from "../http.ts";
import { findProgram } from "./programs.ts";

/** What a location needs in order to pass WebSockets on. */
export const UPGRADE = `
  proxy_http_version 1.1;
  proxy_set_header Upgrade $http_upgrade;
  proxy_set_header Connection $http_connection;`;

export async function startNginx(port, locations, upstreams = "") {
  const folder = temporaryDirectory();
  const paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path ${folder};`);
  const config = `
    daemon off; master_process off; pid ${folder}/pid; events {}
    http {
      access_log off; ${paths.join(" ")} ${upstreams}
      server { listen 127.0.0.1:${port}; location = /nginx { return 204; } ${locations} }
    }`;
  const nginx = launch(findProgram("nginx"), ["-e", "stderr", "-c", put(folder, "nginx.conf", config)]);
  onTestFinished(({ task }) => void (task.result?.state === "fail" && console.error(nginx.output.stderr)));
  const status = () => http(`http://127.0.0.1:${port}/nginx`).then((reply) => reply.status, String);
  await expect.poll(status).toBe(204);
}
