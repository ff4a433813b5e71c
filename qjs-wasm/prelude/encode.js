// Turns values into JSON for the host. Where JSON.stringify would silently give {}, this keeps the data.

import { install } from "./host.js";
import { nativeStringify, rawJSON } from "./json.js";

const NativePromise = Promise;
const plainPrototype = Object.prototype;
const { getPrototypeOf } = Object;
const { isArray } = Array;

/** @typedef {Promise<unknown> | AsyncIterable<unknown>} Pending */

/** @type {((pending: Pending) => unknown) | undefined} set while a value is being encoded */
let onPromise;

export function installPromiseToJSON() {
  install(Promise.prototype, {
    /** @this {Promise<unknown>} */
    toJSON() {
      if (onPromise) return onPromise(this);
      throw new TypeError("cannot turn a promise into JSON: add await, or await Promise.all(...) for a list");
    },
  });
}

/**
 * @param {any} value
 * @returns {unknown}
 */
function toPlain(value) {
  if (value instanceof Error) return { name: value.name, message: value.message, .../** @type {object} */ (value) };
  if (value instanceof RegExp) return `${value}`;
  if (value instanceof ArrayBuffer) return [...new Uint8Array(value)];
  if (value instanceof Map) {
    const hasSimpleKeys = value.keys().every((key) => typeof key !== "object");
    return hasSimpleKeys ? Object.fromEntries(value) : [...value];
  }
  const isList = value instanceof Set || value instanceof Iterator || (ArrayBuffer.isView(value) && "length" in value);
  return isList ? [.../** @type {Iterable<unknown>} */ (value)] : value;
}

/**
 * Reads each getter and calls each toJSON once.
 * @param {unknown} root
 * @param {(pending: Pending) => unknown} replacePromise
 * @returns {string | undefined}
 */
export function encode(root, replacePromise) {
  /** @type {Map<object, unknown> | undefined} reusing a conversion lets the engine see a cycle through it */
  let converted;
  /** @type {(key: string, value: any) => unknown} */
  const replacer = (_key, value) => {
    if (typeof value !== "object" || value === null || isArray(value)) return value;
    const prototype = getPrototypeOf(value);
    if (prototype === plainPrototype || prototype === null) return value;
    if (value instanceof NativePromise || Symbol.asyncIterator in value) return replacePromise(value);
    converted ??= new Map();
    if (!converted.has(value)) converted.set(value, toPlain(value));
    return converted.get(value);
  };
  const outer = onPromise;
  onPromise = replacePromise;
  try {
    return nativeStringify(root, replacer);
  } finally {
    onPromise = outer;
  }
}

/**
 * Encodes a value with each promise in it replaced by what it gives.
 * @param {unknown} value
 * @returns {string | undefined | Promise<string>} a promise only if the value holds one
 */
export function encodeAwaiting(value) {
  if (typeof value === "string" || typeof value === "number") return nativeStringify(value);
  /** @type {Pending[]} */
  const pending = [];
  // The engine never escapes a slash, so no data looks like this placeholder.
  const json = encode(value, (item) => rawJSON(`"\\/${pending.push(item) - 1}"`));
  return json === undefined || pending.length === 0 ? json : fillIn(json, pending);
}

/**
 * @param {string} json
 * @param {Pending[]} pending
 */
async function fillIn(json, pending) {
  const parts = await NativePromise.all(
    pending.map(async (item) => encodeAwaiting(await (item instanceof NativePromise ? item : Array.fromAsync(item)))),
  );
  return json
    .split('"\\/')
    .map((piece, i) => (i === 0 ? piece : (parts[i - 1] ?? "null") + piece.slice(piece.indexOf('"') + 1)))
    .join("");
}
