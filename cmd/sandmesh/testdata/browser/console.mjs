import assert from "node:assert/strict";
import { test } from "node:test";
import { callPageTool, card, logIn, newPage, pageTools, press, screenshot, scriptOf, see, settings } from "./browser.mjs";

const { local, hosted, markup } = settings;
const long = "9007199254740993";

const goTo = (page, name) => page.getByRole("navigation").getByRole("link", { name: new RegExp(`^${name}\\b`) }).click();
const editor = (page) => page.getByLabel("Script", { exact: true });
const resultOf = (page) => page.locator(".output > .card > pre").first().textContent();
const answerWith = (page, status) =>
  page.waitForResponse(async (response) => response.url().endsWith("/answer") && (await response.json()).status === status);

async function run(page, script) {
  await editor(page).fill(script);
  await page.keyboard.press("ControlOrMeta+Enter");
  await page.getByText("Run ended").waitFor({ state: "attached" });
}

/** Also checks that the view fits a phone, and that nobody's markup became an element. */
async function inspect(page, name) {
  await page.locator(".loading").first().waitFor({ state: "detached" });
  assert.equal(await page.locator("b, img[onerror]").count(), 0);
  await page.setViewportSize({ width: 360, height: 800 });
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is wider than a phone`);
  await page.setViewportSize({ width: 1280, height: 800 });
  await screenshot(page, name);
}

async function signedIn(t, user, route) {
  const opened = await newPage(t);
  await opened.page.goto(`${hosted}/#/${route}`);
  await opened.page.getByLabel("API key").fill(`key-of-the-${user}`);
  await opened.page.keyboard.press("Enter");
  await opened.page.getByRole("navigation").waitFor();
  return opened;
}

test("search shows what a model sees, and starts a script", async (t) => {
  const { page, errors } = await newPage(t);
  await page.goto(local);
  await see(page, "manual_search");
  await inspect(page, "search");
  await page.getByLabel("Query").fill("repeats arguments");
  const { text } = await (await fetch(`${local}/discover?query=repeats+arguments`)).json();
  await page.waitForFunction((want) => document.querySelector("pre").textContent === want, text);
  assert.ok(text.includes(markup));
  await inspect(page, "search-query");

  await page.getByRole("link", { name: /^desk_echo/ }).click();
  assert.equal(await page.locator(".prose").textContent(), `Repeats its arguments. ${markup}`);
  await inspect(page, "tool");
  await goTo(page, "Run");
  await editor(page).fill("// my own work");
  await page.goBack();
  await press(page, "Start a script");
  assert.match(await scriptOf(editor(page)), /toolmesh\.desk_echo\(\{\s+text: "",/);
  await press(page, "Draft 1");
  assert.equal(await scriptOf(editor(page)), "// my own work");

  assert.deepEqual((await pageTools(page, 1)).map((tool) => [tool.name, tool.annotations.readOnlyHint]), [["discover_tools", true]]);
  assert.equal(await callPageTool(page, "discover_tools", { query: "repeats arguments" }), text);

  await goTo(page, "Backends");
  await see(page, "no-such-program");
  await inspect(page, "backends");
  await goTo(page, "Connect");
  await see(page, `claude mcp add --transport http sandmesh ${local}/mcp`);
  assert.doesNotMatch(await page.locator("main").textContent(), /Bearer/);
  await inspect(page, "connect");
  assert.deepEqual(errors, []);

  await page.goto(`${local}/#/search?pattern=(`);
  assert.match(await page.getByRole("alert").textContent(), /pattern/i);
});

test("a run shows its result, calls and faults, and can be found again", async (t) => {
  const { page, errors } = await newPage(t);
  await page.goto(`${local}/#/run`);
  await editor(page).waitFor();
  await inspect(page, "run-empty");
  const answered = answerWith(page, "ok");
  await run(page, `// Calls overlap. A model sees only the result.
const topics = ["fuel", "approvals", "roles"];
const [pages] = await Promise.all([
  Promise.all(topics.map(query =>
    toolmesh.manual_search({ query, limit: 1 }))),
  toolmesh.demo_trigger_long_running_operation({
    duration: 0.3, steps: 1,
  }),
  toolmesh.demo_trigger_long_running_operation({
    duration: 0.2, steps: 1,
  }),
]);

const sum = await toolmesh.demo_get_sum({ a: 2, b: 3 });
console.log(sum);

return { read: pages.flatMap(p => p.hits).length, sum };
`);
  await inspect(page, "run");
  const { calls, usage } = await (await answered).json();
  const span = Math.max(usage.duration_ms, ...calls.map((call) => (call.start_ms ?? 0) + call.duration_ms));
  const bars = await page.locator(".timeline .bar").evaluateAll((all) => all.map((bar) => [bar.offsetLeft, bar.offsetWidth, bar.offsetParent.offsetWidth]));
  assert.equal(bars.length, 6);
  for (const [at, [left, width, track]] of bars.entries()) {
    const { start_ms = 0, duration_ms } = calls[at];
    assert.ok(Math.abs(left - (track * start_ms) / span) < 5 && Math.abs(width - (track * duration_ms) / span) < 5, `bar ${at} lies where its call did`);
  }
  assert.equal(await page.getByRole("meter", { name: "Memory" }).getAttribute("aria-valuemax"), String(128 << 20));

  await page.getByText("Input", { exact: true }).click();
  await page.getByLabel("Input as JSON").fill(`{"id": ${long}, "text": ${JSON.stringify(markup)}, "result": {"arguments": []}}`);
  await page.getByLabel("Include each call's result").check();
  await run(page, "console.warn(input.text); return [await toolmesh.desk_echo(input), await toolmesh.demo_get_tiny_image({})]");
  const result = await resultOf(page);
  assert.ok(result.includes(`"id": ${long}`));
  assert.deepEqual([JSON.parse(result)[0].text, JSON.parse(result)[0].result], [markup, { arguments: [] }]);
  assert.equal(await page.locator(".logs span").textContent(), markup);
  await page.locator("figure img").evaluate((image) => image.decode());
  await page.locator(".timeline summary").first().click();
  await inspect(page, "run-markup");

  await run(page, "return `${input.text}\\nsecond line`");
  assert.equal(await resultOf(page), `${markup}\nsecond line`);
  await run(page, "await toolmesh.desk_echo({ text: input.id })");
  assert.match(await page.locator(".output > .notice.bad > pre").textContent(), /function desk_echo/);
  await inspect(page, "run-arguments");

  await run(page, 'const face = "😀";\nconst a = "😀"; await toolmesh.desk_ecko({});');
  await page.getByRole("button", { name: /^Line 2, column/ }).click();
  assert.equal(await page.getByRole("meter").count(), 0, "a script that never started has used nothing");
  await inspect(page, "run-error");

  // The trail is written in the background.
  while (!(await (await fetch(`${local}/runs`)).text()).includes("unknown_tool")) await page.waitForTimeout(100);
  await goTo(page, "Runs");
  await see(page, "unknown_tool");
  await inspect(page, "runs");
  await page.getByLabel("Status").selectOption("ok");
  await page.locator("tbody a").last().click();
  await see(page, "6 calls");
  await inspect(page, "past-run");
  await press(page, "Open in the editor");
  assert.match(await scriptOf(editor(page)), /^\/\/ Calls overlap/);

  await editor(page).fill("await toolmesh.sleep(100_000)");
  await press(page, "Run");
  await press(page, "Stop");
  await see(page, "Stopped.");
  assert.deepEqual(errors, []);
});

test("an approver sees a call as it is, and the owner continues the run", async (t) => {
  const { page, errors } = await signedIn(t, "editor", "run");
  const lead = await signedIn(t, "lead", "approvals");
  await see(lead.page, "Nothing is waiting");
  await run(page, `return await toolmesh.desk_echo({ id: ${long}n, text: ${JSON.stringify(markup)}, file: "bill\\u202Efdp.exe\\u{E0041}" })`);
  await see(page, "An approver must decide");
  await inspect(page, "run-paused");

  await lead.page.reload();
  const shown = await lead.page.locator(".approval pre").textContent();
  for (const part of [`"id": ${long}`, JSON.stringify(markup), "bill⟨U+202E⟩fdp.exe⟨U+E0041⟩"]) assert.ok(shown.includes(part), `${part} is not in ${shown}`);
  await lead.page.locator("nav .count:text-is('1')").waitFor();
  await lead.page.getByText("The script that makes this call").click();
  await inspect(lead.page, "approvals");
  await press(lead.page, "Approve");
  await see(lead.page, "Approved.");
  await lead.page.locator("nav .count:empty").waitFor({ state: "attached" });
  await see(page, "No call is waiting any more");

  await page.reload();
  await goTo(page, "Runs");
  await page.getByRole("row", { name: "approved" }).getByRole("link").click();
  await press(page, "Continue");
  assert.ok((await resultOf(page)).includes(long));

  await goTo(lead.page, "Run");
  await run(lead.page, 'await toolmesh.desk_echo({ text: "a" }); return await toolmesh.desk_echo({ text: "b" })');
  await press(lead.page, "Approve this tool for the whole run");
  assert.match(await resultOf(lead.page), /"b"/);
  await run(lead.page, 'return await toolmesh.desk_echo({ text: "a" }).catch(error => error.code + error.message)');
  await lead.page.getByLabel("Reason (optional)").fill("not <b>today</b>");
  await press(lead.page, "Deny");
  assert.match(await resultOf(lead.page), /^"forbidden.*reason: not <b>today<\/b>"$/);

  await goTo(page, "Run");
  const paused = answerWith(page, "approval_required");
  await run(page, 'return await toolmesh.desk_echo({ text: "a" }).catch(error => error.message)');
  const [{ id }] = (await (await paused).json()).approvals;
  await press(page, "Withdraw");
  assert.match(await resultOf(page), /withdrew/);
  await lead.page.evaluate((hash) => (location.hash = hash), `#/approvals/${id}`);
  await see(lead.page, "Withdrawn by");
  assert.deepEqual([...errors, ...lead.errors], []);
});

test("a user connects an account, and no view shows a secret", async (t) => {
  const { page, errors } = await signedIn(t, "editor", "accounts?connect=todo");
  await see(page, "Connect todo below");
  await inspect(page, "accounts");
  await card(page, "todo").locator("input").fill("the-editors-secret");
  await press(page, "Save");
  await see(page, "Updated");
  await inspect(page, "accounts-connected");
  await goTo(page, "Run");
  await run(page, "return await toolmesh.todo_list_tasks({})");
  assert.match(await resultOf(page), /own account: true/);
  await goTo(page, "Accounts");
  await press(page, "Disconnect");
  await press(page, "Remove the credential");
  await card(page, "todo").getByText("not connected").waitFor();

  await press(page, "Connect files");
  await logIn(page, "account-holder");
  await see(page, "files is connected.");
  await inspect(page, "accounts-signed-in");

  await goTo(page, "Connect");
  await see(page, "Bearer $SANDMESH_KEY");
  await inspect(page, "connect-key");
  assert.doesNotMatch(await page.content(), /key-of-the|editors-secret/);
  assert.deepEqual(await page.evaluate(() => [localStorage.length, document.cookie]), [0, ""]);
  page.once("dialog", (dialog) => dialog.accept());
  await press(page, "Sign out");
  await page.getByLabel("API key").waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
  assert.deepEqual(errors, []);

  await page.getByLabel("API key").fill("a-wrong-key");
  await press(page, "Sign in with a key");
  assert.match(await page.getByRole("alert").textContent(), /does not know the key/);
  await inspect(page, "sign-in");
});

test("the provider signs a user in, and renews the token until it cannot", async (t) => {
  const { page, errors } = await newPage(t);
  const signIn = () => page.getByRole("button", { name: /^Sign in with 127/ }).click();
  await page.goto(`${hosted}#/run`);
  await signIn();
  await page.locator("[name=login]").waitFor();
  await page.goto(`${hosted}/?code=any&state=other`);
  await see(page, "not started in this tab");

  await signIn();
  await logIn(page, "employee");
  await editor(page).fill("1 // kept");
  assert.equal(page.url(), `${hosted}/#/run`);
  assert.equal(await page.locator(".who strong").textContent(), "employee");
  assert.deepEqual(errors, []);

  // It is one step, since the console's own polling would otherwise come between.
  const runWithTokens = (changes) => page.getByRole("button", { name: "Run", exact: true }).evaluate((start, fields) => {
    const key = Object.keys(sessionStorage).find((name) => name.endsWith(":tokens"));
    sessionStorage.setItem(key, JSON.stringify({ ...JSON.parse(sessionStorage.getItem(key)), ...fields }));
    start.click();
  }, changes);
  await runWithTokens({ access: "expired" });
  await page.getByText("Run ended: ok").waitFor({ state: "attached" });

  await runWithTokens({ access: "expired", refresh: "revoked" });
  await see(page, "Your session has ended");
  await signIn();
  assert.equal(await scriptOf(editor(page)), "1 // kept");

  page.once("dialog", (dialog) => dialog.accept());
  await press(page, "Sign out");
  await press(page, "Sign out there too");
  await page.waitForURL(/session\/end/);
});
