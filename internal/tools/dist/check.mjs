// Tries one installed program as a new user would: with a real MCP client, two real servers and a browser.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { chromium } from "playwright-core";

const text = /** @type {const} */ ({ type: "string" });
const { program, version, home, sbom, fetches } = parseArgs({
  options: { program: text, version: text, home: text, sbom: text, fetches: { type: "boolean" } },
}).values;

// With an empty PATH and cache, the engine and the editor can only come from the program itself.
// One that fetches them needs npm, with the user's settings.
const env = {
  ...(fetches ? process.env : { HOME: home, PATH: join(home, "nothing") }),
  XDG_CACHE_HOME: join(home, "cache"),
  SANDMESH_DATA_DIR: join(home, "data"),
  SANDMESH_CONFIG: join(home, "sandmesh.yaml"),
};

function configure() {
  const server = (/** @type {string} */ name) =>
    fileURLToPath(import.meta.resolve(`@modelcontextprotocol/server-${name}/dist/index.js`));
  const command = process.execPath;
  const backends = [
    { name: "files", command, args: [server("filesystem"), home] },
    { name: "memory", command, args: [server("memory")], env: { MEMORY_FILE_PATH: join(home, "memory.jsonl") } },
  ];
  writeFileSync(env.SANDMESH_CONFIG, JSON.stringify({ backends }));
  writeFileSync(join(home, "note.txt"), "Grüße");
}

/**
 * @param {import("node:stream").Readable} log
 * @returns {Promise<string>} the address that the server announces
 */
function addressIn(log) {
  return new Promise((resolve, reject) => {
    const lines = [];
    createInterface(log)
      .on("line", (line) => (line.includes('"serving"') ? resolve(JSON.parse(line).url) : lines.push(line)))
      .on("close", () => reject(new Error(`the server ended:\n${lines.join("\n")}`)));
  });
}

/** @param {string} url */
async function checkMainJob(url) {
  const client = new Client({ name: "dist-check", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`)));
  assert.equal(client.getServerVersion().version, version);
  assert.deepEqual((await client.listTools()).tools.map((tool) => tool.name), ["discover_tools", "execute_code"]);

  const code = `
    const { content } = await toolmesh.files_read_text_file({ path: "note.txt" });
    const entities = [{ name: "note", entityType: "file", observations: [content] }];
    await toolmesh.memory_create_entities({ entities });
    (await toolmesh.memory_read_graph({})).entities[0].observations[0]`;
  const executed = await client.callTool({ name: "execute_code", arguments: { code } });
  assert.equal(JSON.parse(executed.content[0].text).result, "Grüße", executed.content[0].text);
  assert.match(readFileSync(join(home, "memory.jsonl"), "utf8"), /Grüße/);

  const found = await client.callTool({ name: "discover_tools", arguments: { query: "read a text file" } });
  assert.match(found.content[0].text, /function files_read_text_file\(/);
  await client.close();
}

/** @param {string} url */
async function checkConsole(url) {
  const executablePath = process.env.PATH.split(delimiter)
    .flatMap((folder) => ["chromium", "chromium-browser", "google-chrome"].map((name) => join(folder, name)))
    .find(existsSync);
  assert.ok(executablePath, "put Chromium on PATH, which is needed to try the console");
  const browser = await chromium.launch({ executablePath });
  try {
    const page = await browser.newPage();
    const errors = [];
    page.setDefaultTimeout(180_000);
    page.on("pageerror", (error) => errors.push(String(error)));
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    await page.goto(`${url}/#/run`);
    // Only CodeMirror has this element. Without it, the console has a plain text area.
    const script = page.locator(".cm-content").first();
    await script.fill('(await toolmesh.files_read_text_file({ path: "note.txt" })).content + " " + 6 * 7');
    await script.press("ControlOrMeta+Enter");
    await page.getByText("Grüße 42").first().waitFor();
    assert.deepEqual(errors, []);
  } finally {
    await browser.close();
  }
}

/** Compares the SBOM with what the linker recorded, and with the licences beside it. */
function checkSBOM() {
  const { metadata, components } = JSON.parse(readFileSync(sbom, "utf8"));
  assert.equal(metadata.component.version, version);
  assert.equal(metadata.component.hashes[0].content, createHash("sha256").update(readFileSync(program)).digest("hex"));

  const built = JSON.parse(execFileSync("go", ["version", "-m", "-json", program], { encoding: "utf8" }));
  const linked = [`stdlib ${built.GoVersion.slice(2)}`, ...built.Deps.map((dep) => `${dep.Path} ${dep.Version}`)];
  const listed = components.filter((c) => c.purl.startsWith("pkg:golang/")).map((c) => `${c.name} ${c.version}`);
  assert.deepEqual(listed.toSorted(), linked.toSorted());
  for (const { name, purl } of components.filter((c) => !c.purl.startsWith("pkg:generic/"))) {
    assert.ok(existsSync(join(dirname(sbom), "third-party", name)), `${purl} has no licence in the archive`);
  }
}

if (sbom) checkSBOM();
assert.equal(execFileSync(program, ["version"], { env, encoding: "utf8" }), `sandmesh ${version}\n`);

configure();
const server = spawn(program, ["serve", "--listen", "127.0.0.1:0"], { cwd: home, env });
const ended = once(server, "exit");
try {
  const url = await addressIn(server.stderr);
  assert.equal((await (await fetch(`${url}/openapi.json`)).json()).info.version, version);
  await checkMainJob(url);
  await checkConsole(url);
} finally {
  server.kill();
  await ended;
}
