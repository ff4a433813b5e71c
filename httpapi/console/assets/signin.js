import { Refusal, request } from "./api.js";
import { h } from "./dom.js";
import { beginSignIn, endProviderSession, tokens } from "./session.js";
import { act, button, failure, field, instead, notice, submitButton } from "./ui.js";

/**
 * Takes a key out of what people copy with it: quotes, white space, and the words of its header.
 * @param {string} pasted
 */
const bareKey = (pasted) =>
  pasted.replace(/^(?:[\s\p{Cf}"'`“”‘’]|authorization["']?\s*:|bearer\s)+|[\s\p{Cf}"'`“”‘’]+$/giu, "");

/**
 * Returns the token that the server takes. An operator may have chosen a key that has a quote at its end.
 * @param {string} pasted
 */
async function acceptedToken(pasted) {
  const readings = [...new Set([bareKey(pasted), pasted.trim()])].filter((token) => /^[!-~]+$/.test(token));
  if (readings.length === 0) throw new Error("A key has no spaces or special characters. Copy it again.");
  const check = (/** @type {string} */ token) => request("GET", "me", { token }).then(() => token);
  return check(readings[0]).catch((error) => {
    if (readings.length === 1 || !isUnknown(error)) throw error;
    return check(readings[1]);
  });
}

/** @param {unknown} error */
const isUnknown = (error) => error instanceof Refusal && error.status === 401;

/**
 * @param {Settings} settings
 * @param {unknown} problem Why the last sign-in does not hold, if there was one.
 */
export function signInView({ keys, oidc }, problem) {
  const key = h("input", { type: "password", required: true, autocomplete: "off" });
  const useKey = async () => {
    const token = await acceptedToken(key.value).catch((error) => {
      // The server's reason helps with a provider's token, which has dots.
      if (!keys || key.value.includes(".") || !isUnknown(error)) throw error;
      throw new Error("This server does not know the key. Copy it again, or ask the operator for a new one.");
    });
    tokens.set({ access: token });
    location.reload();
  };
  const provider = oidc?.client_id ? oidc : undefined;
  const reachable = provider?.authorization_endpoint;
  /** @type {HTMLFormElement} */
  const form = h("form", { class: "card padded stack", onsubmit: instead(() => act(form, useKey)) },
    h("h1", {}, "Sign in"),
    provider && (reachable
      ? button(`Sign in with ${new URL(provider.broker?.provider ?? provider.issuer).host}`,
        () => act(form, () => beginSignIn(provider)), "primary")
      : notice("warn", h("span", {}, "The identity provider cannot be reached."),
        button("Try again", () => location.reload(), "small"))),
    (keys || !provider) && [
      provider && h("p", { class: "divider" }, "or"),
      field(keys ? "API key" : "Access token", key),
      submitButton(keys ? "Sign in with a key" : "Sign in with a token", reachable ? undefined : "primary"),
    ],
    h("small", {}, "You stay signed in until you close this tab."),
    history.state?.leftProvider && provider?.end_session_endpoint &&
      notice("warn", h("span", {}, "You are still signed in at the provider."),
        button("Sign out there too", () => endProviderSession(provider), "small")),
    Boolean(problem) && failure(problem),
  );
  return form;
}
