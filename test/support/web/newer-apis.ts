/** What one of the oldest supported browsers lacks, by MDN's data. */

import { createRequire } from "node:module";
import oldest from "../../../client/web/browsers.json" with { type: "json" };

const data = createRequire(import.meta.url)("@mdn/browser-compat-data");

function isNewer({ __compat }) {
  return Object.entries(oldest).some(([browser, version]) => {
    const statements = [__compat?.support[browser] ?? { version_added: "1" }].flat();
    return !statements.some(({ version_added: added, version_removed, flags, prefix, alternative_name }) => {
      if (!added || flags || prefix || alternative_name) return false;
      const reached = (one) => one.replace("≤", "").localeCompare(version, "en", { numeric: true }) <= 0;
      return added !== "preview" && reached(added) && !(version_removed && reached(version_removed));
    });
  });
}

/** Each as a global's name, or as that and a member's: "Iterator", "URL.parse", "Set.union". */
export const NEWER_APIS = [data.javascript.builtins, data.api].flatMap((group) =>
  Object.entries(group).flatMap(([name, members]) => {
    const newer = Object.keys(members).filter((member) => member !== "__compat" && isNewer(members[member]));
    const paths = newer.map((member) => `${name}.${member.replace(/_static$/, "")}`);
    return isNewer(members) ? [...paths, name] : paths;
  }),
);

/** Runs in a page or a worker, before its own code. */
export function removeApis(paths) {
  for (const path of paths) {
    const [name, member] = path.split(".");
    const owner = globalThis[name];
    if (!member) Reflect.deleteProperty(globalThis, name);
    else if (owner) for (const holder of [owner, owner.prototype ?? {}]) Reflect.deleteProperty(holder, member);
    if (name === "Window" && member) Reflect.deleteProperty(globalThis, member);
  }
  const refuseNewer = ([pattern, flags]) => {
    if (flags?.includes("v")) throw new SyntaxError("Invalid flags");
    if (/\(\?(?:[ims]+|[ims]*-[ims]+):/.test(pattern)) throw new SyntaxError("Invalid group");
    return [pattern, flags];
  };
  globalThis.RegExp = new Proxy(RegExp, {
    construct: (target, args, derived) => Reflect.construct(target, refuseNewer(args), derived),
    apply: (target, _, args) => target(...refuseNewer(args)),
  });
}
