/** Keeps what people have typed apart, when several of them sign in to one browser in turn. */

import { remember, storageKey } from "../util/signal.ts";

/** The id of the account that this tab uses. It is empty for the owner token, and for a link. */
let account = "";

export function currentAccount(): string {
  return account;
}

export function accountKey(name: string): string {
  return storageKey(account ? `${account} ${name}` : name);
}

/** Call this before connecting, since a token that is refused gives its unsent prompts back as drafts. */
export function recallAccount(token: string): void {
  account = localStorage.getItem(keyOf(token)) ?? "";
}

export function rememberAccount(token: string, id = ""): void {
  account = id;
  remember(keyOf(token), id);
}

function keyOf(token: string): string {
  return storageKey(`account ${token.slice(-8)}`);
}
