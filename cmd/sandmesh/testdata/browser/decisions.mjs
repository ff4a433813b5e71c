// Approvals, accounts and sessions: one gesture does one thing, the screen tells the truth, and no path is a dead end.
import assert from "node:assert/strict";
import { test } from "node:test";
import { card, clickTwice, logIn, newPage, pollNow, press, screenshot, see, settings } from "./browser.mjs";

const { url, provider, expiring } = settings;

async function api(method, path, body) {
  const headers = { Authorization: "Bearer key-of-ann", "Content-Type": "application/json" };
  const response = await fetch(`${url}/${path}`, { method, headers, ...(body && { body: JSON.stringify(body) }) });
  return response.status === 204 ? undefined : response.json();
}
const pending = async () => (await api("GET", "approvals")).approvals;
const payments = (...amounts) =>
  `await toolmesh.desk_echo({}); ${amounts.map((pay) => `await toolmesh.desk_echo({ pay: ${JSON.stringify(pay)} });`).join("")}`;
const hold = async (pay) => (await api("POST", "execute", { code: payments(pay) })).approvals[0].id;

async function signedIn(t, route, key = "key-of-ann") {
  const { page } = await newPage(t);
  t.after(async () => {
    for (const { id } of await pending()) await api("POST", `approvals/${id}`, { decision: "deny" });
  });
  await page.goto(`${url}/#/${route}`);
  await page.getByLabel("API key").fill(key);
  await page.keyboard.press("Enter");
  await page.getByRole("navigation").waitFor();
  return page;
}

test("a double click decides one call, and not the run's next", async (t) => {
  const page = await signedIn(t, "run");
  await page.getByLabel("Script", { exact: true }).fill(payments(1, 2, 3, 4));
  await press(page, "Run");
  const approve = page.getByRole("button", { name: "Approve", exact: true });
  for (const [at, gap] of [120, 300, 500].entries()) {
    const next = at + 2;
    await clickTwice(approve, gap, () => page.locator(".approval pre", { hasText: `"pay": ${next}` }).waitFor());
    await approve.click({ trial: true });
    assert.deepEqual((await pending()).map((approval) => approval.arguments.pay), [next], `clicks ${gap} ms apart`);
  }
});

test("a button ignores a held key, and a click just after it has appeared or moved", async (t) => {
  const page = await signedIn(t, "approvals");
  const presses = await page.evaluate(async () => {
    const { button } = await import("./console/ui.js");
    const seen = [];
    let moment;
    const control = button("Pay", () => seen.push(moment));
    const click = (name, detail = 1) => {
      moment = name;
      control.dispatchEvent(new MouseEvent("click", { detail, bubbles: true }));
    };
    const rested = async () => {
      while (control.ariaDisabled) await new Promise((resolve) => setTimeout(resolve, 20));
    };
    await document.querySelector("h1").after(control);
    click("appeared");
    await rested();
    await control.before(document.querySelector("h1").cloneNode(true));
    click("moved");
    await rested();
    click("second of a slow double click", 2);
    control.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", repeat: true, bubbles: true }));
    click("key held", 0);
    control.dispatchEvent(new KeyboardEvent("keyup", { key: "Enter", bubbles: true }));
    click("meant");
    return seen;
  });
  assert.deepEqual(presses, ["meant"]);
});

test("an approval says why it was held, and what became of it", async (t) => {
  const ids = [];
  for (const pay of [1, 2, 3]) ids.push(await hold(pay));
  const page = await signedIn(t, "approvals");
  const cards = page.locator(".approval");
  assert.match(await cards.first().locator(".cause").textContent(), /payments.*Money leaves the firm.*"private" was seen from desk/);

  await api("POST", `approvals/${ids[0]}`, { decision: "approve" });
  await api("POST", `approvals/${ids[1]}`, { decision: "deny", reason: "too much" });
  await pollNow(page);
  await cards.nth(0).locator(".notice.good", { hasText: "Approved by ann." }).waitFor();
  await cards.nth(1).locator(".notice.bad", { hasText: "Denied by ann: too much" }).waitFor();
  await screenshot(page, "outcomes");

  // Somebody else is quicker.
  await page.route(`**/approvals/${ids[2]}`, async (route) => {
    await api("POST", `approvals/${ids[2]}`, { decision: "deny" });
    await route.continue();
  }, { times: 1 });
  await press(cards.nth(2), "Approve");
  await see(cards.nth(2), "Denied by ann");

  await page.goto(expiring);
  await cards.locator(".notice.warn", { hasText: "Expired." }).waitFor();
  await see(page, "The caller's roles require approval");
});

test("an approved call that the server has forgotten is not said to have expired", async (t) => {
  const id = await hold(1);
  const page = await signedIn(t, "approvals");
  await page.locator(".approval").waitFor();
  const { expires_at } = await api("GET", `approvals/${id}`);
  // The tab is looked at again just after the call's time, when the server has forgotten its run.
  await page.clock.setFixedTime(Date.parse(expires_at) + 5000);
  await page.route(`**/approvals/${id}`, (route) => route.fulfill({ status: 404 }));
  await api("POST", `approvals/${id}`, { decision: "approve" });
  await pollNow(page);
  assert.match(await page.locator(".approval .outcome").textContent(), /^No longer waiting/);
});

test("Approvals does not say that nothing waits while its requests fail or hang", async (t) => {
  const page = await signedIn(t, "approvals");
  for (const [fault, told] of [[(route) => route.abort(), "cannot be reached"], [() => {}, "slow to answer"]]) {
    await page.unrouteAll();
    await pollNow(page);
    await see(page, "Nothing is waiting");
    await page.route("**/approvals?*", fault);
    await pollNow(page);
    await see(page.getByRole("alert"), told);
    assert.equal(await page.getByText("Nothing is waiting").isVisible(), false);
  }
});

test("ordinary emoji and joiners are not marked, and hidden characters are", async (t) => {
  const ordinary = [
    "👩\u200D👩\u200D👧", "👩🏽\u200D💻", "❤\uFE0F", "👍\uFE0F", "☺\uFE0E", "🏳\uFE0F\u200D🌈", "❤\uFE0F\u200D🔥", "🇩🇪", "1\uFE0F\u20E3",
    "🏴\u{E0067}\u{E0062}\u{E0073}\u{E0063}\u{E0074}\u{E007F}", "می\u200Cخواهم", "PDF\u200Cها", "क्\u200Dष", "അവന്\u200D", "ශ්\u200Dරී",
    "葛\u{E0100}", "山田\u3000太郎", "«\u00A0Oui\u202F!\u00A0»", "10\u202F000\u00A0€",
    "ខ្ញុំ\u200Bស្រលាញ់", "\u06DD١٢", "ᠯ\u180Eᠠ",
  ];
  const hidden = {
    "🏴\u{E0072}\u{E006D}\u{E007F}": 3, "😀\uFE0F\uFE0F\uFE01": 2, "😀\u{E0100}\u{E0101}": 2, "a\uFE0F": 1, "1\uFE0F0": 1,
    "ad\u200Dmin": 1, "ad\u200Cmin": 1, "ی\u200C\u200C\u200Dخ": 2, "😀\u200D\u200D😀": 2, "😀\u200D": 1, "a\u202Eb\u2066": 2,
    "ی\u061C": 1, "a\u200Bb": 1, "a\uFFFCb": 1, "a\u3000b": 1, "rm\u00A0x": 1,
    "1\u00A0\u00A00": 2, "ก\u200B\u200Bก": 2,
  };
  await hold([...ordinary, ...Object.keys(hidden)]);
  const page = await signedIn(t, "approvals");
  await page.locator(".approval").waitFor();
  const marks = await page.locator(".approval > pre .string").evaluateAll((all) => all.map((text) => text.childElementCount));
  assert.deepEqual(marks, [...ordinary.map(() => 0), ...Object.values(hidden)]);
});

test("pasted secrets work, a refused one says so, and the run is not lost", async (t) => {
  const page = await signedIn(t, "accounts?connect=todo&back=run", ' "Authorization: Bearer key-of-ann"\u00A0');
  await see(card(page, "passing"), "Sandmesh-Credential-Passing");
  assert.equal(await card(page, "passing").locator("input, button").count(), 0);

  const todo = card(page, "todo");
  const callWith = async (secret) => {
    await todo.locator("input").fill(secret);
    const old = await todo.elementHandle();
    await page.keyboard.press("Enter");
    await old.waitForElementState("hidden");
    await see(todo, "saved");
    return (await api("POST", "execute", { code: "return await toolmesh.todo_list_tasks({})" })).status;
  };
  assert.equal(await callWith("a-wrong-token"), "error");
  await pollNow(page);
  await see(todo, "The backend refused this credential");
  await screenshot(page, "refused");
  for (const pasted of ["Bearer the-right-token", ' "bearer  the-right-token" ', "Authorization: Bearer “the-right-token”"]) {
    assert.equal(await callWith(pasted), "ok", pasted);
  }
  await page.getByRole("link", { name: "Back to the run" }).click();
  await page.waitForURL(/#\/run$/);
});

test("Accounts follows a change made elsewhere, but keeps what is being typed", async (t) => {
  await api("DELETE", "credentials/todo");
  const page = await signedIn(t, "accounts");
  const todo = card(page, "todo");
  await todo.locator("input").fill("half a secr");
  await api("PUT", "credentials/todo", { secret: "from-another-tab" });
  await page.route("**/credentials", (route) => route.abort());
  await pollNow(page);
  await see(page, "may be out of date");
  await page.unrouteAll();
  await pollNow(page);
  await page.getByText("may be out of date").waitFor({ state: "hidden" });
  assert.equal(await todo.locator("input").inputValue(), "half a secr");
  await todo.locator("input").clear();
  await pollNow(page);
  await see(todo, "saved");
});

test("a key may end in a quote, and a browser that keeps nothing is told so", async (t) => {
  const page = await signedIn(t, "accounts", "key-of-bob'");
  await page.addInitScript(() => Object.defineProperty(window, "sessionStorage", {
    get() {
      throw new DOMException("Access is denied", "SecurityError");
    },
  }));
  await page.reload();
  await page.getByLabel("API key").fill("key-of-ann");
  await page.keyboard.press("Enter");
  await see(page, "Allow site data");
});

test("a sign-in at a backend that fails or is cancelled leads back", async (t) => {
  const page = await signedIn(t, "accounts?connect=crm&back=run");
  await press(page, "Connect crm");
  await page.getByRole("link", { name: "Cancel" }).click();
  await see(page, "The sign-in to crm was cancelled");

  await page.goto(`${url}/connect/crm/callback?state=old&code=any`);
  await see(page, "has expired");
  await screenshot(page, "not-connected");
  await page.getByRole("link", { name: "Back to Accounts" }).click();
  await press(page, "Connect crm");
  await logIn(page, "ann");
  await see(page, "crm is connected.");
  await see(page, "Back to the run");
});

test("a session outlasts a provider that hangs, and does not outlast signing out", async (t) => {
  const { page } = await newPage(t);
  await page.goto(`${url}/#/approvals`);
  await press(page, /^Sign in with 127/);
  await page.getByRole("link", { name: "Cancel" }).click();
  await see(page, "cancelled");
  await press(page, /^Sign in with 127/);
  await logIn(page, "employee");
  await see(page, "Nothing is waiting");

  const expire = async () => {
    await page.evaluate(async () => {
      const { tokens } = await import("./console/session.js");
      tokens.set({ ...tokens.get(), access: "expired" });
    });
    await pollNow(page);
  };
  await page.route(`${provider}/token`, () => {});
  await expire();
  await see(page, "Your sign-in could not be renewed");
  await page.unrouteAll();
  await pollNow(page);
  await see(page, "Nothing is waiting");

  // The renewal ends just after the sign-out, while the old page still runs.
  await page.evaluate(() => {
    const { promise, resolve } = Promise.withResolvers();
    const send = fetch;
    window.fetch = async (address, options) => {
      const response = await send(address, options);
      if (!String(address).endsWith("/token")) return response;
      const answer = await response.json();
      window.finishRenewal = resolve;
      return promise.then(() => ({ json: async () => answer }));
    };
  });
  await expire();
  await page.waitForFunction(() => window.finishRenewal);
  await page.getByRole("button", { name: "Sign out" }).evaluate((control) => (control.click(), window.finishRenewal()));
  await see(page, "Sign out there too");
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});
