/** The page's entry. It opens the socket, whose handshake then goes on while the views are downloaded and compiled. */

import "./polyfills.ts";
import "./first-connection.ts";
import { joinServiceWorker } from "./offline/service-worker.ts";
import "./styles/index.css";

// The browser holds a worker's messages only until this script has run.
joinServiceWorker();

// A link that is pasted into an open tab changes only the fragment.
addEventListener("hashchange", () => {
  if (/[#&](token|pair)=/.test(location.hash)) location.reload();
});

void import("./views.tsx");
