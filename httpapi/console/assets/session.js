// Signing in, with a key or by OpenID's code flow with PKCE. Tokens live in this tab's sessionStorage only.

/** The server's root, which may lie under a proxy's path. */
export const root = new URL("..", import.meta.url);

/** Each console on an origin has its own entries. */
const prefix = `sandmesh:${root.pathname}:`;
/** How long the provider gets to answer. */
const patienceSeconds = 8;

/** It is missing where the browser blocks site data. */
const storage = (() => {
  try {
    return sessionStorage;
  } catch {
    return undefined;
  }
})();

/**
 * A value that this tab keeps until it signs out.
 * @param {string} name
 */
export function stored(name) {
  const key = prefix + name;
  return {
    get: () => JSON.parse(storage?.getItem(key) ?? "null"),
    /** @param {object} value */
    set(value) {
      if (!storage) throw new Error("The browser lets this page keep nothing. Allow site data for it, and reload.");
      storage.setItem(key, JSON.stringify(value));
    },
    clear: () => storage?.removeItem(key),
  };
}

/** Holds {access, refresh?, oidc?}. */
export const tokens = stored("tokens");
const attempt = stored("attempt");

/** @param {Uint8Array} data */
const base64url = (data) =>
  btoa(String.fromCharCode(...data)).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
const random = () => base64url(crypto.getRandomValues(new Uint8Array(32)));

/**
 * Goes to an address that the server gave, unless it could run a script.
 * @param {string} address
 */
export function leaveFor(address) {
  const url = new URL(address, root);
  if (!["http:", "https:"].includes(url.protocol)) throw new Error("The sign-in address is neither http nor https.");
  location.assign(url);
}

/**
 * A resource indicator must be a URI, and providers that name APIs with api:// refuse the parameter.
 * @param {Provider} oidc
 * @returns {Record<string, string>}
 */
const clientParameters = ({ client_id, audience }) =>
  ({ client_id, ...(/^(https?|urn):/.test(audience) && { resource: audience }) });

/** @param {Provider} oidc */
export async function beginSignIn(oidc) {
  if (!isSecureContext) throw new Error("Signing in through the provider needs https.");
  const [state, verifier] = [random(), random()];
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(verifier));
  attempt.set({ state, verifier, route: location.hash });
  const url = new URL(oidc.authorization_endpoint);
  const parameters = {
    ...clientParameters(oidc), audience: oidc.audience, response_type: "code", redirect_uri: root.href, state,
    scope: [...new Set(["openid", ...oidc.scopes])].join(" "),
    code_challenge: base64url(new Uint8Array(digest)), code_challenge_method: "S256",
  };
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
  leaveFor(url.href);
}

/**
 * Takes the provider's answer out of the address, if there is one.
 * @param {Provider | undefined} oidc
 */
export async function finishSignIn(oidc) {
  const answer = new URLSearchParams(location.search);
  if (!oidc || !(answer.has("code") || answer.has("error"))) return;
  const begun = attempt.get();
  attempt.clear();
  history.replaceState(null, "", root.pathname + (begun?.route ?? ""));
  if (!begun && tokens.get()) return; // An old address must not sign anybody out.
  if (!begun || answer.get("state") !== begun.state || (answer.get("iss") ?? oidc.issuer) !== oidc.issuer) {
    throw new Error("That sign-in was not started in this tab. Sign in again.");
  }
  if (answer.has("error")) {
    const what = answer.get("error") === "access_denied" ? "was cancelled or refused" : "failed";
    throw new Error(`The sign-in ${what}: ${answer.get("error_description") ?? answer.get("error")}`);
  }
  tokens.set(await redeem(oidc, {
    grant_type: "authorization_code", code: answer.get("code") ?? "", code_verifier: begun.verifier,
    redirect_uri: root.href,
  }));
}

/** The provider will give no token for the grant, so trying again is of no use. */
class GrantRefused extends Error {}

/**
 * @param {Provider} oidc
 * @param {Record<string, string>} grant
 */
async function redeem(oidc, grant) {
  const signal = AbortSignal.timeout(patienceSeconds * 1000);
  const body = new URLSearchParams({ ...clientParameters(oidc), ...grant });
  const response = oidc.token_endpoint
    ? await fetch(oidc.token_endpoint, { method: "POST", credentials: "omit", body, signal }).catch(() => undefined)
    : undefined;
  const answer = await response?.json().catch(() => undefined);
  if (answer?.access_token) {
    return { access: answer.access_token, refresh: answer.refresh_token ?? grant.refresh_token, oidc };
  }
  if (signal.aborted) throw new Error(`The provider did not answer within ${patienceSeconds} seconds.`);
  if (!response) {
    throw new Error(`The provider's token endpoint cannot be reached, or allows no requests from ${location.origin}.`);
  }
  const cause = answer?.error_description ?? answer?.error ?? `status ${response.status}`;
  const mayPass = response.status >= 500 || response.status === 429 || answer?.error === "temporarily_unavailable";
  throw new (mayPass ? Error : GrantRefused)(`The provider gave no token: ${cause}.`);
}

/** @param {Provider} oidc */
export function endProviderSession({ end_session_endpoint, client_id, broker }) {
  const url = new URL(end_session_endpoint);
  url.searchParams.set("client_id", broker?.provider_client_id ?? client_id);
  leaveFor(url.href);
}

/** @type {Promise<boolean> | undefined} */
let renewal;

/**
 * Says whether there now is another token than the refused one. Requests share one renewal, since a
 * refresh token may work only once. It rejects, and keeps the session, if the provider is only out of order.
 * @param {string} refused
 */
export async function renew(refused) {
  const held = tokens.get();
  if (!held?.refresh) return false;
  if (held.access !== refused) return true;
  renewal ??= refresh(held).finally(() => (renewal = undefined));
  return renewal;
}

/** @param {{refresh: string, oidc: Provider}} held */
async function refresh(held) {
  try {
    const fresh = await redeem(held.oidc, { grant_type: "refresh_token", refresh_token: held.refresh });
    const stillSignedIn = tokens.get()?.refresh === held.refresh;
    if (stillSignedIn) tokens.set(fresh);
    return stillSignedIn;
  } catch (cause) {
    if (cause instanceof GrantRefused) return false;
    const { message } = /** @type {Error} */ (cause);
    throw new Error(`Your sign-in could not be renewed. ${message} Try again, or sign out and in again.`, { cause });
  }
}

/** The tab forgets all that it keeps, at once, even if the server cannot be told. */
export async function signOut() {
  const { access, oidc } = tokens.get() ?? {};
  const forget = () => {
    for (const key of Object.keys(sessionStorage)) if (key.startsWith(prefix)) sessionStorage.removeItem(key);
  };
  forget();
  // A view may still save something before the page goes.
  addEventListener("pagehide", forget);
  // The page that follows offers to end the provider's session too.
  history.replaceState({ leftProvider: Boolean(oidc) }, "");
  if (oidc?.broker) {
    const body = new URLSearchParams({ client_id: oidc.client_id, token: access });
    const signal = AbortSignal.timeout(patienceSeconds * 1000);
    const options = { method: "POST", body, signal, keepalive: true };
    await fetch(oidc.broker.revocation_endpoint, { ...options, credentials: "omit" }).catch(() => {});
  }
  location.reload();
}
