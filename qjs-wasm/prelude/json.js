// JSON that keeps every digit of a long integer, in the script's own calls too.

import { ask, install } from "./host.js";

export const { parse: nativeParse, stringify: nativeStringify, rawJSON, isRawJSON } = JSON;
const { isSafeInteger } = Number;

/** @typedef {(this: any, key: string, value: any, context: {source?: string}) => any} Reviver */

/** @type {Reviver} */
function reviveInteger(_key, value, { source }) {
  const isLong = typeof value === "number" && !isSafeInteger(value) && source !== undefined && /^-?\d+$/.test(source);
  return isLong ? BigInt(source) : value;
}

/**
 * @param {string} text
 * @param {string} hasLongInteger not empty if the host saw one; a reviver makes parsing several times slower
 * @returns {any}
 */
export function decode(text, hasLongInteger) {
  return hasLongInteger ? nativeParse(text, reviveInteger) : nativeParse(text);
}

/** @param {unknown} value */
const digitsIfBigInt = (value) => (typeof value === "bigint" ? rawJSON(`${value}`) : value);

const SHORTEST_LONG_INTEGER = 16;

export function installJSON() {
  install(JSON, {
    /**
     * @param {unknown} source
     * @param {Reviver} [reviver]
     */
    parse(source, reviver) {
      const text = `${source}`;
      const hasLongInteger = text.length < SHORTEST_LONG_INTEGER ? "" : ask("scan", "", text);
      if (typeof reviver !== "function") return decode(text, hasLongInteger);
      return nativeParse(text, function (key, value, /** @type {any} */ context = {}) {
        return reviver.call(this, key, reviveInteger(key, value, context), context);
      });
    },
    /**
     * @param {unknown} value
     * @param {any} [replacer]
     * @param {string | number} [space]
     */
    stringify(value, replacer, space) {
      if (typeof replacer !== "function") return nativeStringify(value, replacer, space);
      // A replacer expects to see the BigInt, not what toJSON made of it.
      /** @type {(this: any, key: string, item: unknown) => unknown} */
      function withBigInts(key, item) {
        const original = isRawJSON(item) && typeof this[key] === "bigint" ? this[key] : item;
        return digitsIfBigInt(replacer.call(this, key, original));
      }
      return nativeStringify(value, withBigInts, space);
    },
  });
  install(BigInt.prototype, {
    /** @this {bigint} */
    toJSON() {
      return digitsIfBigInt(this.valueOf());
    },
  });
}
