/** The page's entry. It opens the socket, whose handshake then goes on while the views are downloaded and compiled. */

import "./polyfills.ts";
import "./first-connection.ts";
import "./styles/index.css";

// A link that is pasted into an open tab changes only the fragment.
addEventListener("hashchange", () => {
  if (/[#&](token|pair)=/.test(location.hash)) location.reload();
});

void import("./main.tsx");
