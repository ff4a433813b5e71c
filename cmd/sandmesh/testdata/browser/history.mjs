// The Runs view and the Overview. The tests share one trail, in which bob's runs are the overview's alone.
import assert from "node:assert/strict";
import { test } from "node:test";
import { newPage, pollNow, press, screenshot, see, settings } from "./browser.mjs";

const { url, hasty, keys, markup } = settings;
const row = (page, name) => page.getByRole("row", { name });

async function send(user, path, body, server = url) {
  const headers = { Authorization: `Bearer ${keys[user]}` };
  const method = body ? "POST" : "GET";
  return (await fetch(`${server}/${path}`, { method, headers, ...(body && { body: JSON.stringify(body) }) })).json();
}
const execute = (user, code, more) => send(user, "execute", { code, ...more });

async function signedIn(t, user, route) {
  const opened = await newPage(t);
  await opened.page.goto(`${url}/#/${route}`);
  await opened.page.getByLabel("API key").fill(keys[user]);
  await opened.page.keyboard.press("Enter");
  await opened.page.getByRole("navigation").waitFor();
  return opened;
}

async function inspect(page, name) {
  assert.equal(await page.locator("b, img[onerror]").count(), 0);
  await page.setViewportSize({ width: 360, height: 800 });
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is too wide`);
  await page.setViewportSize({ width: 1280, height: 800 });
  await screenshot(page, name);
}

test("a rerun gets the true script, its input and its limit on tools", async (t) => {
  const code = 'const key = "title", password = "hunter2";\nreturn toolmesh.shop_save({text: password + input[key]})';
  const { id } = await execute("ann", code, { input: { title: " of Ann" }, tools: ["shop/save"] });
  const { page, errors } = await signedIn(t, "ann", `runs/${id}`);
  await see(page, 'const key = "title", password = "[redacted]"');
  await see(page, "hunter2 of Ann"); // Its kept result
  await see(page, "Secrets are masked here");
  await inspect(page, "history-run");
  await press(page, "Open in the editor");
  const sent = page.waitForRequest("**/execute");
  await page.getByRole("button", { name: "Run", exact: true }).click();
  const body = (await sent).postDataJSON();
  assert.deepEqual([body.code, body.input, body.tools], [code, { title: " of Ann" }, ["shop/save"]]);
  assert.deepEqual(errors, []);

  const lead = await signedIn(t, "lead", `runs/${id}`);
  await see(lead.page, "[redacted]");
  assert.doesNotMatch(await lead.page.locator("main").textContent(), /Open in the editor|Input/);
});

test("a script whose input was not kept is not offered", async (t) => {
  const { id } = await execute("ann", "return input.length", { input: [..."x".repeat(20_000)] });
  const { page } = await signedIn(t, "ann", `runs/${id}`);
  await see(page, "This run cannot be run again: its input was larger than 64 KiB");
  assert.equal(await page.getByRole("button", { name: "Open in the editor" }).count(), 0);
});

test("a paused run shows what became of it, without a reload", async (t) => {
  const pay = (name, server) =>
    send("ann", "execute", { code: `// ${name}\nreturn toolmesh.shop_pay({text: "paid"})` }, server);
  const runs = { rent: await pay("Pay rent"), fine: await pay("Pay fine"), tip: await pay("Pay tip") };
  await pay("Pay late", hasty);
  const { page, errors } = await signedIn(t, "ann", "runs");
  await row(page, /Pay fine.*approval required/).waitFor();
  const decisions = [["rent", "lead", "approve"], ["fine", "lead", "deny"], ["tip", "ann", "withdraw"]];
  for (const [name, user, decision] of decisions) {
    await send(user, `approvals/${runs[name].approvals[0].id}`, { decision, reason: markup });
  }
  for (const name of [/rent.*approved/, /fine.*denied/, /tip.*withdrawn/, /late.*expired/]) {
    await row(page, name).waitFor();
  }
  await page.getByRole("link", { name: "Pay fine" }).click();
  for (const text of ["was denied, and was not sent", /^Rule payments.*Money leaves/, markup]) await see(page, text);
  assert.equal(await page.locator(".timeline .badge").textContent(), "denied");
  await inspect(page, "history-denied");
  await page.goto(`${url}/#/runs/${runs.rent.id}`);
  await see(page, "The held call is approved");
  await press(page, "Continue");
  await page.locator("pre").getByText('"paid"').filter({ visible: true }).first().waitFor();
  await page.goto(`${url}/#/runs`);
  await row(page, /Pay rent.* ok /).waitFor();
  assert.deepEqual(errors, []);
});

test("a run that was cut off after its payment does not say that it is unsent", async (t) => {
  const code = `// Pay once\nawait toolmesh.shop_pay({text: "a"});
    for (;;) { await toolmesh.shop_list({}); await toolmesh.sleep(300) }`;
  const { id, approvals } = await execute("ann", code);
  await send("lead", `approvals/${approvals[0].id}`, { decision: "approve" });
  const leaving = new AbortController();
  const resumed = fetch(`${url}/execute`, {
    method: "POST", headers: { Authorization: `Bearer ${keys.ann}` }, body: JSON.stringify({ resume: id }),
    signal: leaving.signal,
  }).catch(() => {});
  while ((await send("ann", `runs/${id}`)).calls[0].status !== "ok") await new Promise((go) => setTimeout(go, 100));
  leaving.abort();
  await resumed;
  const { page } = await signedIn(t, "ann", "runs?status=interrupted");
  await row(page, /Pay once.*interrupted/).getByRole("link").click();
  await see(page, "was then cut off");
  await page.getByRole("button", { name: "Continue" }).waitFor();
});

test("a run with one call approved and one denied says so", async (t) => {
  const code = 'await Promise.all(["a", "b"].map((text) => toolmesh.shop_pay({text})))';
  const { id, approvals } = await execute("ann", code);
  await send("lead", `approvals/${approvals[0].id}`, { decision: "approve" });
  await send("lead", `approvals/${approvals[1].id}`, { decision: "deny" });
  const { page } = await signedIn(t, "ann", `runs/${id}`);
  await see(page, "Only some held calls are approved");
});

test("a running run shows its progress, and can be stopped", async (t) => {
  const { page, errors } = await signedIn(t, "ann", "runs");
  const loop = "for (;;) { await toolmesh.shop_list({}); await toolmesh.sleep(300) }";
  const [first, second] = [await execute("ann", `// Watch one\n${loop}`, { background: true }),
    await execute("ann", `// Watch two\n${loop}`, { background: true })];
  const calls = row(page, /Watch one/).locator("[data-column=Calls]");
  const before = await calls.textContent();
  const stop = row(page, /Watch one/).getByRole("button", { name: "Stop" });
  await stop.focus();
  await calls.filter({ hasNotText: new RegExp(`^${before}$`) }).waitFor();
  assert.ok(await stop.evaluate((button) => button === document.activeElement), "a refresh took the focus");
  await screenshot(page, "history-running");
  await stop.dblclick();
  await row(page, /Watch one.*cancelled/).waitFor();
  assert.deepEqual([(await send("ann", `runs/${first.id}`)).code, (await send("ann", `runs/${second.id}`)).state],
    ["cancelled", "running"]);
  await page.getByRole("link", { name: "Watch two" }).click();
  await page.getByRole("heading", { name: second.id }).waitFor();
  await press(page, "Stop");
  await see(page, "the run was cancelled");
  assert.deepEqual(errors, []);
});

test("runs are searched, and the address keeps the search", async (t) => {
  const input = { to: "Müller & Söhne" };
  await execute("ann", `// ${markup}\nreturn toolmesh.depot_save({text: input.to})`, { input });
  await execute("ann", "await toolmesh.depot_broken({})");
  const { page, errors } = await signedIn(t, "lead", "runs");
  await row(page, /depot_broken/).waitFor();
  await inspect(page, "history-list");
  await page.getByLabel("Text").fill("müller &");
  await page.keyboard.press("Enter");
  await see(page, "Clear the filters");
  await page.reload();
  await see(page, "Clear the filters");
  assert.deepEqual(await page.locator("tbody a").allTextContents(), [markup]);
  await execute("ann", "// Müller & Co\nreturn 1");
  const earlier = await page.locator("table").elementHandle();
  await press(page, "Search");
  assert.equal(await earlier.evaluate((table) => table.isConnected), false, "the same search was not made again");
  await row(page, /Müller & Co/).waitFor();
  for (const [query, count] of [
    ["tool=depot_broken&status=error&user=ann&since=2020-01-01T00:00:00Z", 1], ["tool=depot_broken&status=ok", 0],
    ["tool=depot_broken&user=bob", 0], ["until=2020-01-01T00:00:00Z", 0], ["text=xxxxxxxx", 0],
  ]) {
    await page.goto(`${url}/#/runs?${query}`);
    await page.reload();
    await see(page, "Clear the filters");
    assert.equal(await page.locator("tbody tr").count(), count, query);
  }
  assert.deepEqual(errors, []);
});

test("a failing request is not shown as an empty list", async (t) => {
  for (const [view, nothing] of [["runs", "No runs"], ["overview", "No runs in this period"]]) {
    const { page } = await signedIn(t, "bob", view);
    await see(page, nothing);
    const requests = new RegExp(`/${view}\\?`);
    await page.route(requests, (route) => route.abort());
    await pollNow(page);
    await see(page, "cannot be reached");
    assert.equal(await page.getByText(nothing).isVisible(), false);
    await page.reload();
    await see(page, "cannot be reached");
    assert.equal(await page.getByText(nothing).isVisible(), false);
    await page.unroute(requests);
    await pollNow(page);
    await see(page, nothing);
  }
});

test("the overview plots known runs", async (t) => {
  for (let i = 0; i < 3; i++) await execute("bob", 'await toolmesh.shop_list({}); return "12345678"');
  await execute("bob", "await toolmesh.shop_broken({}).catch(() => {}); throw new Error()");
  const { page, errors } = await signedIn(t, "bob", "overview?period=30d");
  const plot = (name) => page.getByRole("slider", { name });
  assert.match(await plot("Runs by outcome").getAttribute("aria-valuetext"), /: Failed 1, Held 0, OK 3$/);
  assert.match(await plot("Calls to shop").getAttribute("aria-valuetext"), /: Failed 1, OK 3$/);
  assert.match(await plot("Bytes").getAttribute("aria-valuetext"), /Received from tools 2\.9 KiB/);
  assert.match(await plot("Latency of shop").getAttribute("aria-valuetext"), /Mean [\d.]+ m?s, 95% within \d+ m?s/);
  const heights = await plot("Calls to shop").locator(".plot-bar").evaluateAll((bars) =>
    ["plot-failed", "plot-first"].map((colour) => bars.filter((bar) => bar.classList.contains(colour))
      .reduce((sum, bar) => sum + bar.getBBox().height, 0)));
  assert.equal(Math.round(heights[1] / heights[0]), 3);
  await see(page, "These are bytes, not tokens");

  const legend = page.locator(".plot-legend").first();
  await plot("Runs by outcome").hover({ position: { x: 100, y: 50 } });
  assert.match(await legend.textContent(), /Failed 0Held 0OK 0/);
  await plot("Runs by outcome").focus();
  await page.keyboard.press("End");
  assert.equal(await plot("Runs by outcome").getAttribute("aria-valuenow"), "30");
  await page.setViewportSize({ width: 360, height: 800 });
  await page.getByLabel("Period").selectOption("7d");
  await page.locator('[aria-valuemax="28"]').first().waitFor();
  const gaps = await plot("Bytes").locator('text[text-anchor="middle"]').evaluateAll((ticks) => ticks.slice(1)
    .map((tick, at) => tick.getBoundingClientRect().left - ticks[at].getBoundingClientRect().right));
  assert.ok(gaps.length === 3 && gaps.every((gap) => gap > 8), `the ticks are ${gaps} apart`);
  await page.getByLabel("Period").selectOption("1h");
  assert.match(page.url(), /period=1h/);
  await page.getByRole("link", { name: "1", exact: true }).click();
  await row(page, /shop_broken.*error/).waitFor();
  assert.equal(await page.locator("tbody tr").count(), 1);

  const lead = await signedIn(t, "lead", "overview");
  await lead.page.getByRole("slider", { name: "Calls to depot" }).waitFor();
  await lead.page.locator(".plot-bar.plot-held").first().waitFor();
  await inspect(lead.page, "history-overview");
  assert.deepEqual([...errors, ...lead.errors], []);
});
