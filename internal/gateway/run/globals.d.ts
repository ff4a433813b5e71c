// What a Sandmesh script can use. To check scripts, keep this file beside them, with this tsconfig.json:
//
//   {"compilerOptions": {"strict": true, "noEmit": true, "checkJs": true, "allowJs": true, "target": "esnext",
//     "module": "preserve", "moduleDetection": "force", "lib": ["esnext"], "types": [],
//     "noImplicitAny": false, "useUnknownInCatchVariables": false}}
//
// TypeScript refuses a return outside a function. So end a script with its value, or write all of it as
//
//   export default async function (input) { ... return value; }

/** The request's input, or the arguments of a saved script. */
declare var input: any;

/** What a failed tool call throws. */
declare class ToolError extends Error {
  tool: string;
  /** Such as tool_failed, invalid_input, not_found, forbidden, timeout or outcome_unknown. */
  code: string;
  http_status?: number;
  provider_code?: string;
  /** In seconds. */
  retry_after?: number;
  /** The structured part of the failure. */
  details?: any;
}

declare namespace toolmesh {
  interface Files {
    /** The files that came with the result, if any. */
    attachments?: { id: string; mimeType: string; bytes: number }[];
  }
  interface CsvOptions {
    delimiter?: string;
    header?: boolean | string[];
    columns?: boolean | string[];
    /** The number of lines above the header. */
    skip?: number;
  }
  type Bytes = ArrayBuffer | ArrayBufferView;
  type Encoding =
    | "utf8" | "utf-8" | "base64" | "base64url" | "hex" | "latin1" | "binary" | "ascii" | "utf16le" | "utf-16le";
  type Algorithm = string | { name: string; hash?: Algorithm };
  interface Hash {
    update(data: string | Bytes, encoding?: Encoding): this;
    digest(): Buffer;
    digest(encoding: Encoding): string;
  }
  type Width = `${"Int" | "UInt" | "Uint"}${"8" | `${16 | 32}${"BE" | "LE"}`}` | `${"Float" | "Double"}${"BE" | "LE"}`;
  type BigWidth = `Big${"Int" | "UInt" | "Uint"}64${"BE" | "LE"}`;
  type NumberAccess =
    & Record<`read${Width}`, (offset?: number) => number>
    & Record<`read${"Int" | "UInt" | "Uint"}${"BE" | "LE"}`, (offset: number, bytes: number) => number>
    & Record<`read${BigWidth}`, (offset?: number) => bigint>
    & Record<`write${Width}`, (value: number, offset?: number) => number>
    & Record<`write${BigWidth}`, (value: bigint, offset?: number) => number>;
}

interface Console {
  log(...values: any[]): void;
  info(...values: any[]): void;
  warn(...values: any[]): void;
  error(...values: any[]): void;
  debug(...values: any[]): void;
  trace(...values: any[]): void;
  dir(value: any): void;
  table(value: any): void;
  group(...values: any[]): void;
  groupCollapsed(...values: any[]): void;
  groupEnd(): void;
  time(label?: string): void;
  timeEnd(label?: string): void;
  assert(holds: unknown, ...values: any[]): void;
}
declare var console: Console;

declare function atob(base64: string): string;
declare function btoa(text: string): string;
declare function structuredClone<T>(value: T): T;
declare function queueMicrotask(callback: () => void): void;
declare function setTimeout(callback: (...args: any[]) => void, ms?: number, ...args: any[]): number;
declare function setInterval(callback: (...args: any[]) => void, ms?: number, ...args: any[]): number;
declare function setImmediate(callback: (...args: any[]) => void, ...args: any[]): number;
declare function clearTimeout(id: number | undefined): void;
declare function clearInterval(id: number | undefined): void;
declare function clearImmediate(id: number | undefined): void;
declare var performance: { now(): number; readonly timeOrigin: number };

interface TextEncoder {
  readonly encoding: string;
  encode(text?: string): Uint8Array<ArrayBuffer>;
}
declare var TextEncoder: new () => TextEncoder;

interface TextDecoder {
  readonly encoding: string;
  decode(bytes?: toolmesh.Bytes, options?: { stream?: boolean }): string;
}
declare var TextDecoder: new (encoding?: string, options?: { fatal?: boolean; ignoreBOM?: boolean }) => TextDecoder;

interface URL {
  href: string;
  readonly origin: string;
  protocol: string;
  username: string;
  password: string;
  host: string;
  hostname: string;
  port: string;
  pathname: string;
  search: string;
  readonly searchParams: URLSearchParams;
  hash: string;
  toJSON(): string;
}
declare var URL: {
  new (url: string | URL, base?: string | URL): URL;
  canParse(url: string | URL, base?: string | URL): boolean;
  parse(url: string | URL, base?: string | URL): URL | null;
};

interface URLSearchParams extends Iterable<[string, string]> {
  readonly size: number;
  append(name: string, value: string): void;
  set(name: string, value: string): void;
  delete(name: string, value?: string): void;
  has(name: string, value?: string): boolean;
  get(name: string): string | null;
  getAll(name: string): string[];
  sort(): void;
  keys(): IterableIterator<string>;
  values(): IterableIterator<string>;
  entries(): IterableIterator<[string, string]>;
  forEach(callback: (value: string, name: string, all: URLSearchParams) => void): void;
}
declare var URLSearchParams: new (from?: string | Record<string, unknown> | Iterable<string[]>) => URLSearchParams;

interface Buffer extends Uint8Array<ArrayBuffer>, toolmesh.NumberAccess {
  toString(encoding?: toolmesh.Encoding, start?: number, end?: number): string;
  toJSON(): { type: "Buffer"; data: number[] };
  slice(start?: number, end?: number): Buffer;
  subarray(start?: number, end?: number): Buffer;
  equals(other: Uint8Array): boolean;
  compare(other: Uint8Array): number;
  copy(target: Uint8Array, targetStart?: number, start?: number, end?: number): number;
  write(text: string, ...offsetLengthAndEncoding: (number | toolmesh.Encoding)[]): number;
  fill(value: string | number | Uint8Array, start?: number, end?: number): this;
  indexOf(value: string | number | Uint8Array, from?: number): number;
  lastIndexOf(value: string | number | Uint8Array, from?: number): number;
  includes(value: string | number | Uint8Array, from?: number): boolean;
}
declare var Buffer: {
  readonly prototype: Buffer;
  [Symbol.hasInstance](value: unknown): value is Buffer;
  /** With "base64", text may be the id of an attachment. */
  from(text: string, encoding?: toolmesh.Encoding): Buffer;
  from(bytes: toolmesh.Bytes | ArrayLike<number>, offset?: number, length?: number): Buffer;
  alloc(size: number, fill?: string | number | Uint8Array, encoding?: toolmesh.Encoding): Buffer;
  allocUnsafe(size: number): Buffer;
  concat(parts: readonly Uint8Array[], length?: number): Buffer;
  byteLength(value: string | toolmesh.Bytes, encoding?: toolmesh.Encoding): number;
  compare(a: Uint8Array, b: Uint8Array): number;
  isEncoding(name: string): name is toolmesh.Encoding;
  isBuffer(value: unknown): value is Buffer;
};

interface Crypto {
  randomUUID(): string;
  getRandomValues<T extends ArrayBufferView>(array: T): T;
  randomBytes(size: number): Buffer;
  createHash(algorithm: string): toolmesh.Hash;
  createHmac(algorithm: string, key: string | toolmesh.Bytes): toolmesh.Hash;
  readonly subtle: {
    digest(algorithm: toolmesh.Algorithm, data: toolmesh.Bytes): Promise<ArrayBuffer>;
    importKey(
      format: "raw", key: toolmesh.Bytes, algorithm: toolmesh.Algorithm, extractable: boolean, usages: string[],
    ): Promise<object>;
    sign(algorithm: toolmesh.Algorithm, key: object, data: toolmesh.Bytes): Promise<ArrayBuffer>;
    verify(algorithm: toolmesh.Algorithm, key: object, signed: toolmesh.Bytes, data: toolmesh.Bytes): Promise<boolean>;
  };
}
declare var crypto: Crypto;
