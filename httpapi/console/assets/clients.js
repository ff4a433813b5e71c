// Configuration for MCP clients. It names a variable for the key, and never holds the token of this session.
import { fill, h } from "./dom.js";
import { card, copyButton, field, heading, select } from "./ui.js";

const variable = "SANDMESH_KEY";

/** @param {object} value */
const json = (value) => JSON.stringify(value, null, 2);
/** @param {string} word */
const shellWord = (word) => (/^[\w:/.@%-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/**
 * @param {string} url
 * @param {boolean} withKey
 * @returns {[client: string, where: string, text: string][]}
 */
function snippets(url, withKey) {
  /** @param {string} reference */
  const headers = (reference) => withKey && { headers: { Authorization: `Bearer ${reference}` } };
  const bridge = ["-y", "mcp-remote", url];
  if (url.startsWith("http:")) bridge.push("--allow-http");
  if (withKey) bridge.push("--header", "Authorization:${AUTHORIZATION}");
  const flag = withKey ? ` \\\n  --header "Authorization: Bearer $${variable}"` : "";
  const prompt = { type: "promptString", id: "sandmesh-key", description: "Sandmesh API key", password: true };
  const environment = withKey && { env: { AUTHORIZATION: "Bearer YOUR_KEY" } };
  return [
    ["Claude Code", "In a terminal", `claude mcp add --transport http sandmesh ${shellWord(url)}${flag}`],
    ["Codex", "~/.codex/config.toml",
      `[mcp_servers.sandmesh]\nurl = ${JSON.stringify(url)}${withKey ? `\nbearer_token_env_var = "${variable}"` : ""}`],
    ["Cursor", "~/.cursor/mcp.json", json({ mcpServers: { sandmesh: { url, ...headers(`\${env:${variable}}`) } } })],
    ["Gemini CLI", "~/.gemini/settings.json",
      json({ mcpServers: { sandmesh: { httpUrl: url, ...headers(`\${${variable}}`) } } })],
    ["VS Code", ".vscode/mcp.json", json({
      servers: { sandmesh: { type: "http", url, ...headers("${input:sandmesh-key}") } },
      ...(withKey && { inputs: [prompt] }),
    })],
    ["Claude Desktop", "claude_desktop_config.json",
      json({ mcpServers: { sandmesh: { command: "npx", args: bridge, ...environment } } })],
  ];
}

/**
 * @param {Settings} settings
 * @param {boolean} withKey
 */
function adviceFor({ auth, oidc }, withKey) {
  if (!auth) return "This server asks for no sign-in, and takes connections from this machine only.";
  if (withKey) {
    return ["Put your key in the variable ", h("code", {}, variable),
      ". VS Code asks for it instead, and for Claude Desktop it replaces ", h("code", {}, "YOUR_KEY"), "."];
  }
  if (oidc?.broker) return "The client needs only this address. It opens your browser, where you allow it and sign in.";
  return "The client opens your browser to sign in. The provider must know the client, or let it register itself.";
}

/** @param {Visit} visit */
export function clientsView({ settings }) {
  const { mcp_url, keys, oidc } = settings;
  const methods = [...(keys ? [["key", "An API key"]] : []), ...(oidc ? [["oauth", "The identity provider"]] : [])];
  const method = select("method", methods, oidc?.broker ? "oauth" : null);
  const advice = h("p", { class: "prose" });
  const list = h("div", { class: "columns" });
  const draw = () => {
    const withKey = method.value === "key";
    fill(advice, adviceFor(settings, withKey));
    fill(list, snippets(mcp_url, withKey).map(([client, where, text]) =>
      card(client, [h("small", {}, where), copyButton(() => text)], h("pre", { tabindex: "0" }, text))));
  };
  method.addEventListener("change", draw);
  draw();
  return [
    heading("Connect a client", "Any MCP client that speaks Streamable HTTP can use this address.",
      methods.length > 1 && field("Clients sign in with", method)),
    card(h("code", {}, mcp_url), copyButton(() => mcp_url), advice),
    list,
  ];
}
