/** Where a forge opens a pull request. */

/** Hosts are matched by a word in their names, so that a company's own, such as gitlab.example.com, is known too. */
const FORGES: [host: RegExp, page: (branch: string) => string][] = [
  [/\bgithub\b/, (branch) => `compare/${asPath(branch)}?expand=1`],
  [/\bgitlab\b/, (branch) => `-/merge_requests/new?${new URLSearchParams({ "merge_request[source_branch]": branch })}`],
  [/^bitbucket\.org$/, (branch) => `pull-requests/new?${new URLSearchParams({ source: branch })}`],
  [/\b(codeberg|forgejo|gitea)\b/, (branch) => `compare/${asPath(branch)}`],
];

/** The public forges, for which SSH has other host names, and people have aliases such as "github.com-work". */
const SSH_HOST = /^(?:\w*ssh\.)?(github\.com|gitlab\.com|bitbucket\.org)\b[^.]*$/;

/** Null for an unknown forge. A user name or a token in the remote's URL is left out. */
export function pullRequestUrl(remote: string, branch: string): string | null {
  // git also takes "user@host:path" for SSH.
  const url = URL.parse(remote.includes("://") ? remote : `ssh://${remote.replace(/:\/?/, "/")}`);
  if (!url) return null;
  const hostname = url.hostname.toLowerCase();
  const page = FORGES.find(([host]) => host.test(hostname))?.[1];
  if (!page) return null;
  const origin = /^https?:$/.test(url.protocol) ? url.origin : `https://${SSH_HOST.exec(hostname)?.[1] ?? hostname}`;
  return `${origin}${url.pathname.replace(/(\.git)?\/*$/, "")}/${page(branch)}`;
}

/** Most forges print the page's address when a branch is pushed, which covers those that are unknown here. */
export function pullRequestUrlIn(output: string): string | null {
  const urls = [...output.matchAll(/^remote:\s+(https?:\/\/\S+)/gm)].map(([, url = ""]) => url);
  return urls.find((url) => /pull|merge_request|compare/.test(url)) ?? null;
}

function asPath(branch: string): string {
  return branch.split("/").map(encodeURIComponent).join("/");
}
