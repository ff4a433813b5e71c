// Requests to the server's REST routes.
import { parse } from "./json.js";
import { renew, root, tokens } from "./session.js";

/** Tells of "signedout", when a token is refused, and of "approvals" and "reviews", when those may have changed. */
export const news = new EventTarget();

/** The server answered, and said no. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   * @param {string} [code]
   */
  constructor(status, message, code) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

/** No whole answer came, so a change may or may not have been made. */
export class NoAnswer extends Error {}

/**
 * @typedef {object} Options
 * @property {object | JSONText} [body]
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal]
 * @property {number} [seconds] How long to wait for the whole answer: 10 for GET, else 30. It may be Infinity.
 * @property {boolean} [raw] Gives the answer's JSON as text.
 * @property {string} [token] A token that is only being tried.
 */

/**
 * @param {string} method
 * @param {string} path Relative to the server's root.
 * @param {Options} [options]
 * @returns {Promise<any>}
 */
export async function request(method, path, options = {}) {
  const held = tokens.get()?.access;
  const trying = options.token !== undefined;
  let response = await exchange(method, path, { token: held, ...options });
  if (response.status === 401 && !trying) {
    // The request was turned away, so this failure leaves no doubt about its outcome.
    const renewed = await renew(held).catch(({ message }) => Promise.reject(new Refusal(503, message, "not_renewed")));
    if (renewed) response = await exchange(method, path, { ...options, token: tokens.get()?.access });
    if (response.status === 401) news.dispatchEvent(new Event("signedout"));
  }
  const { ok, status, isJSON, text } = response;
  if (ok && isJSON && options.raw) return text;
  const answer = text && isJSON ? parse(text) : undefined;
  if (ok && (isJSON || !text)) return answer;
  if (ok) throw new NoAnswer("Something other than Sandmesh answered. Load this page again.");
  if (status >= 502 && !answer?.detail) throw new NoAnswer(`The server cannot be reached: a proxy answered ${status}.`);
  throw new Refusal(status, answer?.detail ?? `The server answered with status ${status}.`, answer?.code);
}

/**
 * @param {string} method
 * @param {string} path
 * @param {Options} options
 */
async function exchange(method, path, { body, headers, signal, token, seconds = method === "GET" ? 10 : 30 }) {
  const timeout = Number.isFinite(seconds) ? AbortSignal.timeout(seconds * 1000) : undefined;
  try {
    const response = await fetch(new URL(path, root), {
      method,
      // The browser's cache would make a request wait for an earlier one to the same address.
      cache: "no-store",
      signal: AbortSignal.any([signal, timeout].filter((given) => given !== undefined)),
      body: typeof body === "object" ? JSON.stringify(body) : body,
      headers: {
        ...headers,
        ...(body && { "Content-Type": "application/json" }),
        ...(token && { Authorization: `Bearer ${token}` }),
      },
    });
    const isJSON = Boolean(response.headers.get("Content-Type")?.includes("json"));
    return { ok: response.ok, status: response.status, isJSON, text: await response.text() };
  } catch (error) {
    if (signal?.aborted) throw error;
    if (timeout?.aborted) throw new NoAnswer(`The server did not answer within ${seconds} seconds.`);
    throw new NoAnswer("The server cannot be reached.");
  }
}
