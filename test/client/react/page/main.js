/** A page that shows what the hooks return. A test calls `show(props)`, or `show()` to unmount. */

import { createElement, StrictMode, useEffect } from "react";
import { flushSync } from "react-dom";
import { createRoot } from "react-dom/client";
import { usePier, useSession, useStatus, useView } from "../../../../client/react/index.ts";

const seen = { mounts: 0, mismatches: 0, sockets: [] };

class RecordedSocket extends WebSocket {
  constructor(...args) {
    super(...args);
    seen.sockets.push(this);
  }
}

function Hooks({ id, ...options }) {
  const { pier, error } = usePier({ ...options, WebSocket: RecordedSocket });
  const attached = useSession(pier, id);
  useEffect(() => void seen.mounts++, []);
  if (attached.session && attached.session.id !== id) seen.mismatches++;

  const failure = error ?? attached.error;
  if (failure) return failure.code;
  return attached.session ? createElement(Attached, { pier, session: attached.session }) : "waiting";
}

function Attached({ pier, session }) {
  const view = useView(session);
  if (view.session !== session.id) seen.mismatches++;
  return `${useStatus(pier)} ${view.name}`;
}

const root = createRoot(document.getElementById("root"));
globalThis.seen = seen;
globalThis.show = (props) => {
  flushSync(() => root.render(createElement(StrictMode, null, props && createElement(Hooks, props))));
};
