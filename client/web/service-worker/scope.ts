/** The worker's global object. The folder is checked together with the page, so `self` has the type of a window. */
export const worker = self as unknown as ServiceWorkerGlobalScope;

/** The app's address, which ends with a slash. */
export const APP_URL = worker.registration.scope;

/** Whether the address is the app's page. Other apps can be under the same scope. */
export function isAppPage(address: string): boolean {
  const { origin, pathname } = new URL(address);
  return [APP_URL, `${APP_URL}index.html`].includes(origin + pathname);
}

/** The tabs that show the app, whether or not this worker controls them yet. */
export async function appTabs(): Promise<WindowClient[]> {
  const tabs = await worker.clients.matchAll({ type: "window", includeUncontrolled: true });
  return tabs.filter(({ url }) => isAppPage(url));
}
