import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { describe, test } from "node:test";
import { clickTwice, newPage, pollNow, press, screenshot, scriptOf, see, settings } from "./browser.mjs";

const { server, api } = settings;

const control = (page, name) => page.getByRole("button", { name, exact: true });
const goTo = (page, name) => page.getByRole("navigation").getByRole("link", { name: new RegExp(`^${name}\\b`) }).click();
const tab = (page, name) => page.getByRole("group", { name: "Drafts" }).getByRole("button", { name });
const editor = (page) => page.getByLabel("Script", { exact: true });
const scriptIn = (page) => scriptOf(editor(page));
const input = (page) => page.getByLabel("Input as JSON");
const resultOf = (page) => page.locator(".output > .card > pre").first().textContent();
const ended = (page, status) => page.getByText(`Run ended: ${status}`).waitFor({ state: "attached" });
const count = async (name) => (await fetch(`${api}/${name}`)).json();
const keyOf = (user) => `test-key-of-${user}`;

async function ask(user, method, path, body) {
  const headers = { Authorization: `Bearer ${keyOf(user)}` };
  const text = await (await fetch(`${server}/${path}`, { method, headers, body: JSON.stringify(body) })).text();
  return text && JSON.parse(text);
}

async function approveElsewhere(user, decision = "approve") {
  // An approver is shown the other tests' calls too.
  const own = (await ask(user, "GET", "approvals")).approvals.filter((approval) => approval.user === user);
  for (const { id } of own) await ask(user, "POST", `approvals/${id}`, { decision });
}

async function signIn(page, user) {
  await page.getByLabel("API key").fill(keyOf(user));
  await page.keyboard.press("Enter");
  await page.getByRole("navigation").waitFor();
}

/** Each test has a user of its own. Failed requests are what some are about, and any other error fails them. */
async function open(t, user) {
  const { page, errors } = await newPage(t);
  t.after(() => assert.deepEqual(errors.filter((error) => !error.startsWith("Failed to load resource")), []));
  await page.goto(`${server}/#/run`);
  await signIn(page, user);
  return page;
}

async function start(page, script) {
  await editor(page).fill(script);
  await page.keyboard.press("ControlOrMeta+Enter");
}

async function inspect(page, name) {
  await page.setViewportSize({ width: 360, height: 800 });
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is wider than a phone`);
  await page.setViewportSize({ width: 1280, height: 800 });
  await screenshot(page, name);
}

const fillStorage = (page) => page.evaluate(() => {
  for (let size = 1 << 22; size >= 1; size /= 2) {
    try {
      sessionStorage.setItem(`ballast${size}`, "x".repeat(size));
    } catch {}
  }
});

/** Sends keys with their own times, since a loaded machine would stretch the gaps. */
async function keysAt(page, events) {
  const session = await page.context().newCDPSession(page);
  const began = Date.now();
  for (const [ms, event] of events) {
    await page.waitForTimeout(Math.max(0, began + ms - Date.now()));
    await session.send("Input.dispatchKeyEvent", { ...event, timestamp: (began + ms) / 1000 });
  }
}

describe("the Run view", { concurrency: 3 }, () => {
  test("one gesture runs a script once", async (t) => {
    const page = await open(t, "clicks");
    let sent = 0;
    page.on("request", (request) => request.url().endsWith("/execute") && sent++);
    for (const gap of [120, 300, 500]) {
      await editor(page).fill(`await toolmesh.counter_add({ name: "click${gap}" })`);
      await clickTwice(control(page, "Run"), gap, () => ended(page, "ok"));
      await ended(page, "ok");
      assert.equal(await count(`click${gap}`), 1, `clicks ${gap} ms apart`);
    }
    const key = { key: "Enter", code: "Enter", windowsVirtualKeyCode: 13, modifiers: 2 };
    const stroke = (ms) => [[ms, { ...key, type: "rawKeyDown" }], [ms, { ...key, type: "keyUp" }]];
    const held = [0, 700, 730].map((ms) => [ms, { ...key, type: "rawKeyDown", autoRepeat: ms > 0 }]);
    for (const [name, events] of [["repeated", [0, 400, 800, 1200].flatMap(stroke)], ["held", held]]) {
      const script = `await toolmesh.counter_add({ name: "${name}" })`;
      await editor(page).fill(script);
      await keysAt(page, events);
      await ended(page, "ok");
      assert.deepEqual([await count(name), await scriptIn(page)], [1, script]);
    }
    assert.equal(sent, 5);

    // An edit starts a new gesture, however soon the key follows.
    const session = await page.context().newCDPSession(page);
    const timestamp = Date.now() / 1000;
    for (const result of ["1", "2"]) {
      await page.locator(".cm-content").fill(`return ${result}`);
      for (const [, event] of stroke(0)) await session.send("Input.dispatchKeyEvent", { ...event, timestamp });
      assert.equal(await resultOf(page), result);
    }
  });

  test("no draft is lost", async (t) => {
    const page = await open(t, "drafts");
    await editor(page).fill("// my own work");
    await page.getByText("Input", { exact: true }).click();
    await input(page).fill('{"mine": 9007199254740993');
    await press(page, "Run");
    await see(page, "the input is not JSON");
    for (const tool of ["counter_add", "counter_get", "counter_add"]) {
      await page.evaluate((hash) => (location.hash = hash), `#/search/${tool}`);
      await press(page, "Start a script");
      assert.match(await scriptIn(page), new RegExp(`toolmesh.${tool}\\(`));
    }
    assert.equal(await tab(page, "counter_").count(), 2);
    const isWhole = async () =>
      assert.deepEqual([await scriptIn(page), await input(page).inputValue()], ["// my own work", '{"mine": 9007199254740993']);
    await page.reload();
    await tab(page, "Draft 1").click();
    await isWhole();
    await inspect(page, "run-drafts");
    await press(page, "Close draft");
    assert.equal(await tab(page, "Draft 1").count(), 0);
    await page.reload();
    await press(page, "Reopen");
    await isWhole();

    // The session ends, and somebody else uses the tab meanwhile.
    const signInAgain = async (user) => {
      await page.evaluate(() => sessionStorage.removeItem(Object.keys(sessionStorage).find((key) => key.endsWith(":tokens"))));
      await page.reload();
      await signIn(page, user);
    };
    await signInAgain("stranger");
    assert.doesNotMatch(await scriptIn(page), /my own/);
    await editor(page).fill("// a stranger's");
    await signInAgain("drafts");
    await isWhole();

    page.once("dialog", (dialog) => dialog.dismiss());
    await press(page, "Sign out");
    await isWhole();

    // A draft for which the browser has no room says so, and costs no other.
    await press(page, "New draft");
    await fillStorage(page);
    await editor(page).fill(`// ${"long ".repeat(100)}`);
    await see(page, "no room to keep this draft");
    page.once("dialog", (dialog) => dialog.accept());
    await page.reload();
    await tab(page, "Draft 1").click();
    await isWhole();
  });

  test("a run continues while another runs, and each result stays by its script", async (t) => {
    const page = await open(t, "pauses");
    const script = 'await toolmesh.counter_pay({ name: "paused" }); return "paid"';
    await start(page, script);
    await see(page, "Money leaves");
    assert.match(await page.locator(".approval").textContent(), /payments/);
    await inspect(page, "run-held");
    await press(page, "Continue");
    await see(page, "No call has been decided yet");
    const id = await page.locator(".output a small").textContent();
    await approveElsewhere("pauses");
    await page.reload();
    await see(page, "No call is waiting any more: 1 approved");
    assert.equal(await count("paused"), 0, "a reload continues nothing");

    await press(page, "New draft");
    await start(page, "await toolmesh.sleep(100_000)");
    await control(page, "Stop").waitFor();
    await page.evaluate((hash) => (location.hash = hash), `#/runs/${id}`);
    await press(page, "Continue");
    assert.deepEqual([await resultOf(page), await scriptIn(page), await count("paused")], ['"paid"', script, 1]);
    await editor(page).fill("return 2");
    await page.getByText("The draft has changed since this run").click();
    assert.match(await page.locator(".ran").textContent(), /counter_pay/);
    await inspect(page, "run-changed");
    await tab(page, "Draft 2 running").click();
    assert.doesNotMatch(await page.locator(".run").textContent(), /paid/);
    await press(page, "Stop");
    await see(page, "Stopped.");

    await start(page, 'await toolmesh.counter_pay({ name: "denied" })');
    await see(page, "Money leaves");
    await approveElsewhere("pauses", "deny");
    await pollNow(page);
    await page.locator(".notice.bad", { hasText: "1 denied" }).waitFor();
    await press(page, "Stop");
    await press(page, "Stop the run");
    await see(page, "Stopped.");
    assert.equal(await count("denied"), 0);
  });

  test("a paused run is not started over by mistake", async (t) => {
    const page = await open(t, "again");
    let sent = 0;
    page.on("request", (request) => request.url().endsWith("/execute") && sent++);
    await start(page, 'await toolmesh.counter_add({ name: "again" }); await toolmesh.counter_pay({ name: "over" })');
    const id = await page.locator(".output a small").textContent();
    await page.getByLabel("Reason").fill("fine");
    await page.waitForTimeout(700);
    await page.keyboard.press("ControlOrMeta+Enter");
    assert.equal(await control(page, "Start a new run").count(), 0);
    await approveElsewhere("again", "deny");
    await see(page, "1 denied");
    assert.doesNotMatch(await page.locator(".output").textContent(), /approval required/);
    await press(page, "Run");
    await see(page, "A new run would repeat");
    assert.equal(sent, 1);

    await page.route("**/execute", (route) => route.fulfill({ status: 429, json: { detail: "wait" } }), { times: 1 });
    await press(page, "Start a new run");
    await see(page, "Nothing ran");
    const before = () => page.getByRole("link", { name: "run before" }).getAttribute("href");
    assert.equal(await before(), `#/runs/${id}`);
    await press(page, "Run");
    await see(page, "Money leaves");
    assert.deepEqual([await before(), await count("again")], [`#/runs/${id}`, 2]);
  });

  test("no script starts unseen, and none that may have started is passed over", async (t) => {
    const page = await open(t, "unseen");
    const script = 'return await toolmesh.counter_add({ name: "unseen" })';
    await page.route("**/execute", (route) => route.abort());
    await start(page, script);
    await see(page, "Trying again");
    await press(page, "Close draft");
    await page.unrouteAll({ behavior: "wait" });
    await page.waitForTimeout(1500);
    await press(page, "Reopen");
    await see(page, "may have started");

    await page.route("**/execute", () => {}, { times: 1 });
    await press(page, "Find or start it");
    await press(page, "Stop");
    await page.reload();
    await see(page, "may have started");
    assert.equal(await count("unseen"), 0);

    await press(page, "Find or start it");
    await ended(page, "ok");
    await fillStorage(page);
    await page.route("**/execute", (route) => route.abort());
    await press(page, "Run");
    await see(page, "Trying again");
    page.once("dialog", (dialog) => dialog.accept());
    await page.reload();
    await see(page, "no room to remember the last run. The script may have started");
  });

  test("Continue works on a run that paused while the tab was away", async (t) => {
    const page = await open(t, "away");
    const gate = 'while (!(await toolmesh.counter_get({ name: "gate" }))) await toolmesh.sleep(1000)';
    await start(page, `${gate}; return await toolmesh.counter_pay({ name: "away" })`);
    await see(page, /^\d+ calls?, /);
    await goTo(page, "Runs");
    await page.reload();
    await fetch(`${api}/gate`, { method: "POST" });
    await page.locator('a[href^="#/runs/run_"]').click();
    await see(page, "The run is paused");
    await approveElsewhere("away");
    await press(page, "Continue");
    assert.equal(await resultOf(page), "1");
  });

  test("a draft keeps its limit on tools until that is lifted", async (t) => {
    const page = await open(t, "narrowed");
    const source = { script: 'return await toolmesh.counter_add({ name: "narrowed" })', tools: ["counter/get"] };
    await page.evaluate(async (given) => (await import("/console/run-open.js")).openDraft(given), source);
    await see(page, "limited to these tools: counter/get");
    await page.reload();
    await press(page, "Run");
    await ended(page, "error");
    await press(page, "Lift the limit");
    await see(page, "The draft has changed");
    await press(page, "Run");
    assert.equal(await resultOf(page), "1");
  });

  test("the report leaves nothing out", async (t) => {
    const page = await open(t, "report");
    await start(page, 'for (let i = 0; i < 30; i++) await toolmesh.counter_get({ name: "a" });\nawait toolmesh.counter_refuse({})');
    await see(page, "27 calls not listed");
    assert.match(await resultOf(page), /"id": 9007199254740993/);
    assert.equal(await page.getByRole("meter", { name: "Calls" }).getAttribute("aria-valuenow"), "31");
    await inspect(page, "run-details");

    await start(page, "return Array.from({ length: 20_000 }, (_, i) => 9007199254740993n + BigInt(i))");
    await see(page, "the whole result is kept");
    await inspect(page, "run-shortened");
    const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Download the whole result")]);
    const whole = await readFile(await download.path(), "utf8");
    assert.ok(whole.startsWith("[9007199254740993,") && JSON.parse(whole).length === 20_000, whole.slice(0, 80));
    await press(page, "Read it in a script");
    await tab(page, "Whole result").waitFor();
    await start(page, (await scriptIn(page)).replace("return all", "return all.length"));
    assert.equal(await resultOf(page), "20000");
  });

  test("a run is found again after a lost connection or a reload", async (t) => {
    const page = await open(t, "network");
    const script = (name) => `const n = await toolmesh.counter_add({ name: "${name}" }); await toolmesh.sleep(300); return "${name}" + n`;
    const loseAnswer = async (route) => (await route.fetch(), route.abort());
    await page.route("**/execute", loseAnswer, { times: 1 });
    await page.route("**/answer", (route) => route.fulfill({ status: 502, body: "Bad gateway" }), { times: 1 });
    await start(page, script("lost"));
    assert.deepEqual([await resultOf(page), await count("lost")], ['"lost1"', 1]);

    await page.route("**/execute", loseAnswer);
    await start(page, script("reloaded"));
    await see(page, "Trying again");
    await inspect(page, "run-lost");
    await page.unrouteAll({ behavior: "wait" });
    await page.reload();
    assert.deepEqual([await resultOf(page), await count("reloaded")], ['"reloaded1"', 1]);
    await page.reload();
    assert.deepEqual([await resultOf(page), await count("reloaded")], ['"reloaded1"', 1]);

    // What was stopped before it got through does not start by itself later.
    await page.route("**/execute", (route) => route.abort());
    await start(page, script("unsent"));
    await see(page, "Trying again");
    await press(page, "Stop");
    await see(page, "may have started");
    await page.unrouteAll();
    await page.reload();
    await control(page, "Find or start it").click({ trial: true });
    assert.equal(await count("unsent"), 0);
    await press(page, "Find or start it");
    assert.equal(await resultOf(page), '"unsent1"');

    await start(page, 'return await toolmesh.counter_pay({ name: "continued" })');
    await see(page, "Money leaves");
    await page.route("**/execute", loseAnswer);
    await press(page, "Approve");
    assert.deepEqual([await resultOf(page), await count("continued")], ["1", 1]);
    assert.equal(await page.getByRole("alert").count(), 0);
  });

  test("a long run shows its progress, outlasts a reload and can be stopped", async (t) => {
    const page = await open(t, "long");
    await start(page, 'await toolmesh.counter_add({ name: "long" }); await toolmesh.sleep(100_000)');
    await see(page, /^1 call, /);
    await page.reload();
    await see(page, /^1 call, /);
    await inspect(page, "run-progress");
    await press(page, "Stop");
    await see(page, "Stopped.");
    await page.locator(".timeline").getByText("counter_add").first().waitFor();
    assert.equal(await count("long"), 1);

    await page.getByLabel("In the background").check();
    await start(page, "await toolmesh.sleep(600_000)");
    await see(page, "Sleeps until");
    await press(page, "Stop");
    await see(page, "Stopped.");
    await start(page, 'return await toolmesh.counter_pay({ name: "background" })');
    await see(page, "Money leaves");
    await approveElsewhere("long");
    assert.equal(await resultOf(page), "1");
  });

  test("Continue without an account leads to Accounts and back", async (t) => {
    const page = await open(t, "account");
    await ask("account", "PUT", "credentials/own", { secret: "a-first-secret" });
    await start(page, 'return await toolmesh.own_pay({ name: "account" })');
    await see(page, "Money leaves");
    await ask("account", "DELETE", "credentials/own");
    await press(page, "Approve");
    await see(page, "needs an account");
    await inspect(page, "run-account");
    await page.getByRole("link", { name: "Connect an account" }).click();
    assert.match(page.url(), /connect=own&/);
    await page.locator("input[type=password]").fill("a-second-secret");
    await press(page, "Save");
    await page.getByRole("link", { name: "Back to the run" }).click();
    await press(page, "Continue");
    assert.deepEqual([await resultOf(page), await count("account")], ["1", 1]);
  });

  test("a search's results are marked as old while the next is under way", async (t) => {
    const page = await open(t, "stranger");
    await goTo(page, "Search");
    await see(page, "What a model sees");
    let release;
    const released = new Promise((resolve) => (release = resolve));
    await page.route("**/discover", (route) => released.then(() => route.continue()));
    await page.getByLabel("Pattern").fill("counter_pay");
    await page.locator(".results[aria-busy]").waitFor();
    release();
    await page.locator(".results:not([aria-busy])", { hasText: /^1 of / }).waitFor();
  });

  test("a script is saved, run with input, opened and deleted", async (t) => {
    const page = await open(t, "saver");
    const script = "return `Hello, ${input.name}`";
    await editor(page).fill(script);
    await page.getByText("Input", { exact: true }).click();
    await input(page).fill('{"name": "Ada"}');
    await page.getByText("Save as a tool").click();
    await page.getByLabel("Name", { exact: true }).fill("greet");
    await page.getByLabel("Description").fill("Greets <b>somebody</b>");
    await press(page, "Run and save");
    await see(page, "Saved as the tool");
    await inspect(page, "run-saved");

    await goTo(page, "Scripts");
    await see(page, "Greets <b>somebody</b>");
    await inspect(page, "scripts");
    await page.getByRole("link", { name: /^saved_greet/ }).click();
    assert.deepEqual(JSON.parse(await input(page).inputValue()), { name: "" });
    await input(page).fill('{"name": "Grace"}');
    await inspect(page, "script");
    await press(page, "Run");
    assert.equal(await resultOf(page), '"Hello, Grace"');

    await page.goBack();
    await press(page, "Open in the editor");
    assert.deepEqual([await scriptIn(page), await input(page).inputValue()], [script, '{"name": "Grace"}']);
    await editor(page).fill("return 2");
    await press(page, "Run and save");
    await see(page, "You have a script named greet already");
    assert.equal((await ask("saver", "GET", "scripts/greet")).code, script);
    await press(page, "Run and replace it");
    await page.getByRole("link", { name: "saved_greet" }).click();
    await page.locator(".lines", { hasText: "return 2" }).waitFor();
    await press(page, "Delete");
    await press(page, "Delete the script");
    await see(page, "saved_greet is deleted");
    await goTo(page, "Scripts");
    await see(page, "No saved scripts");
  });
});
