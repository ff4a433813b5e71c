// The official clients and the console sign in through the broker, in a real browser.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { clickTwice, newPage, press, screenshot, settings } from "./browser.mjs";

// Another site than the server's, as a real client's listener is.
const listener = createServer((_, response) => response.end("Back at the client")).listen(0, "127.0.0.1");
await once(listener, "listening");
after(() => (listener.closeAllConnections(), listener.close()));
const redirect = `http://localhost:${listener.address().port}/callback`;

/** Goes through the provider's pages, however many it shows, until `end` is there. */
async function signInAtProvider(page, login, end) {
  const prompt = page.locator("input[name=prompt]");
  for (;;) {
    await prompt.or(end).first().waitFor({ state: "attached" });
    if (await end.count()) return;
    if ((await prompt.inputValue()) === "login") {
      await page.locator("[name=login]").fill(login);
      await page.locator("[name=password]").fill("any");
    }
    await Promise.all([page.waitForEvent("load"), page.locator("button[type=submit]").click()]);
  }
}

async function openAccess(t, login) {
  const { page, errors } = await newPage(t);
  await page.goto(`${settings.url}/#/access`);
  await page.getByRole("button", { name: "Sign in with 127.0.0.1" }).click();
  await signInAtProvider(page, login, page.getByRole("heading", { name: "Access", exact: true }));
  return { page, errors };
}

test("clients that know only the address sign in, refresh and run a script", async (t) => {
  const { page, errors } = await newPage(t);
  for (const [name, command, ...args] of [
    ["TypeScript client of 2025", "node", "testdata/signin.mjs", "2025"],
    ["TypeScript client of 2026", "node", "testdata/signin.mjs", "2026"],
    ["Python client", settings.python, "testdata/signin.py"],
  ]) {
    const stdio = ["pipe", "pipe", "inherit"];
    const client = spawn(command, [...args, `${settings.url}/mcp`, redirect], { stdio });
    t.after(() => client.kill());
    const ended = once(client, "exit");
    const lines = createInterface(client.stdout)[Symbol.asyncIterator]();
    await page.goto((await lines.next()).value);
    await page.getByRole("heading", { name }).waitFor();
    await screenshot(page, "consent");
    await press(page, "Allow");
    await signInAtProvider(page, "ada", page.getByText("Back at the client"));
    client.stdin.end(`${page.url()}\n`);
    assert.ok(JSON.parse((await lines.next()).value).result.includes("manual_search"));
    assert.deepEqual(await ended, [0, null]);
  }
  assert.deepEqual(errors, []);
});

test("a client's name stays text, and it can be denied", async (t) => {
  const { page } = await newPage(t);
  const body = JSON.stringify({ client_name: settings.markup, redirect_uris: [redirect] });
  const { client_id } = await (await fetch(`${settings.url}/oauth/register`, { method: "POST", body })).json();
  const query = { client_id, response_type: "code", code_challenge: "c".repeat(43), code_challenge_method: "S256" };
  const authorize = (to) =>
    page.goto(`${settings.url}/oauth/authorize?${new URLSearchParams({ ...query, redirect_uri: to })}`);
  await authorize(`${redirect}/other`);
  await page.getByRole("alert").waitFor();
  await screenshot(page, "consent-failure");
  await authorize(redirect);
  assert.equal(await page.locator("h1 bdi").textContent(), settings.markup);
  await press(page, "Deny");
  await page.waitForURL((url) => url.searchParams.get("error") === "access_denied");
});

test("a sign-in that is cancelled at the provider can be begun again", async (t) => {
  const { page } = await newPage(t);
  await page.goto(settings.url);
  await press(page, /^Sign in with 127/);
  await page.getByRole("link", { name: "Cancel" }).click();
  await page.getByRole("alert").getByText("cancelled").waitFor();
  await press(page, /^Sign in with 127/);
  await page.locator("[name=login]").waitFor();
});

test("a person revokes a client, and an admin cuts them off", async (t) => {
  const { page, errors } = await openAccess(t, "ada");
  const row = page.getByRole("row", { name: "Python client" });
  await page.getByRole("row", { name: "Sandmesh console this tab" }).waitFor();
  await clickTwice(row.getByRole("button", { name: "Revoke", exact: true }), 200);
  await screenshot(page, "access");
  await press(row, "Revoke its access");
  await row.waitFor({ state: "detached" });
  await page.getByRole("row", { name: "TypeScript client of 2026" }).waitFor();
  assert.equal(await row.count(), 0);
  assert.equal(await page.getByRole("heading", { name: "Users" }).count(), 0);

  const admin = await openAccess(t, "grace");
  const ada = admin.page.getByRole("row", { name: "Ada Lovelace" });
  await clickTwice(ada.getByRole("button", { name: "Cut off", exact: true }), 450);
  await press(ada, "Cut this user off");
  await ada.getByRole("button", { name: "Restore" }).waitFor();
  await screenshot(admin.page, "access-admin");
  assert.deepEqual([...errors, ...admin.errors], []);

  // Somebody else is quicker, and the list must then say so.
  await admin.page.route("**/cut-off", async (route) => {
    await route.fetch();
    await route.continue();
  }, { times: 1 });
  await press(ada, "Restore");
  await admin.page.getByRole("alert").getByText("is not cut off").waitFor();
  await admin.page.getByRole("row", { name: "You" }).waitFor();
  assert.equal(await admin.page.getByRole("button", { name: "Restore" }).count(), 0);
  await admin.page.getByLabel("Find a user").fill("ada");
  await press(admin.page, "Search");
  await press(admin.page.locator(".empty"), "Cut off");
  await press(admin.page, "Cut this user off");
  await admin.page.getByRole("button", { name: "Restore" }).waitFor();

  await page.reload();
  await page.getByRole("button", { name: "Sign in with 127.0.0.1" }).click();
  await signInAtProvider(page, "ada", page.getByText("an admin has cut this user off"));

  const token = await admin.page.evaluate(() => JSON.parse(sessionStorage.getItem("sandmesh:/:tokens")).access);
  const headers = { Authorization: `Bearer ${token}` };
  const status = async () => (await fetch(`${settings.url}/me`, { headers })).status;
  assert.equal(await status(), 200);
  await press(admin.page, "Sign out");
  await admin.page.getByRole("button", { name: "Sign out there too" }).waitFor();
  assert.equal(await status(), 401);
});
