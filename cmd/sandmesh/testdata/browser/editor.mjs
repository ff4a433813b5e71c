import assert from "node:assert/strict";
import { test } from "node:test";
import { newPage, screenshot, scriptOf, settings } from "./browser.mjs";

const editor = (page) => page.getByRole("textbox", { name: "Script", exact: true });

/** Opens the Run view. bundle may answer in place of the server. */
async function open(t, bundle) {
  const opened = await newPage(t);
  const { page } = opened;
  if (bundle) await page.route("**/codemirror.js", bundle);
  await page.goto(`${settings.url}/#/run`);
  await page.getByLabel("API key").fill(settings.key);
  await page.keyboard.press("Enter");
  await (bundle ? editor(page) : page.locator(".cm-content")).waitFor();
  return opened;
}

/** Waits until the list of completions begins with these, each as its label and its detail. */
async function offered(page, ...wanted) {
  const options = page.locator(".cm-tooltip-autocomplete:not(.cm-tooltip-autocomplete-disabled) li");
  let shown;
  for (const deadline = Date.now() + Number(process.env.PATIENCE_MS ?? 60_000); Date.now() < deadline; ) {
    shown = await options.evaluateAll((items) =>
      items.map((item) => Array.from(item.children, (part) => part.textContent).join(" ")));
    // CodeMirror ignores keys for a moment after a list has opened.
    await page.waitForTimeout(100);
    if (wanted.every((text, at) => shown[at] === text)) return shown;
  }
  return assert.deepEqual(shown, wanted, await scriptOf(editor(page)));
}

/** Starts a script anew: all but its last character is pasted, and that is typed. */
async function begin(page, text) {
  await page.keyboard.press("Escape");
  await editor(page).fill(text.slice(0, -1));
  await page.keyboard.type(text.slice(-1));
}

test("it completes the caller's tools among 10,000, and their arguments", async (t) => {
  const { page, errors } = await open(t);
  const { keyboard } = page;
  await begin(page, "toolmesh.");
  await offered(page, "attach builtin");
  await keyboard.type("item_9999");
  await offered(page, "bulk_item_9999 write");
  await begin(page, "toolmesh.week");
  await offered(page, "saved_weekly read");
  await page.getByText("The weekly report.").waitFor();
  await begin(page, "toolmesh.csv.");
  await offered(page, "csv.parse builtin", "csv.stringify builtin");

  await begin(page, "await toolmesh.ticket");
  assert.equal((await offered(page, "desk_create_ticket write")).length, 1);
  await page.getByText("Opens a ticket. <b>bold</b>").waitFor();
  await screenshot(page, "editor-tools");
  await keyboard.press("Enter");
  await keyboard.type("({ ");
  await offered(page, "title required string", "assignee object", "content-type string", 'labels ("bug" | "idea")[]');
  await screenshot(page, "editor-arguments");
  await keyboard.press("Tab");
  await keyboard.type('"t", sta');
  await offered(page, 'state "open" | "on hold"');
  await page.getByText("Where it starts.").waitFor();
  await keyboard.press("Enter");
  await offered(page, "on hold", "open");
  await keyboard.press("Enter");
  await keyboard.type(', labels: ["i');
  await offered(page, "idea");
  await keyboard.press("Enter");
  await keyboard.type("], ");
  await offered(page, "assignee object", "content-type string", 'queue 9007199254740993 | "a⟨U+202E⟩b"');
  await keyboard.type("cont");
  await offered(page, "content-type string");
  await keyboard.press("Enter");
  await keyboard.type('"x", queue: "a');
  await offered(page, "a⟨U+202E⟩b");
  await keyboard.press("Enter");
  assert.equal(await scriptOf(editor(page)), 'await toolmesh.desk_create_ticket({ title: "t", state: "on hold", ' +
    String.raw`labels: ["idea"], "content-type": "x", queue: "a\u{202e}b"})`);

  // Nothing is closed here, as in pasted code.
  await begin(page, 'toolmesh["desk_create_ticket"]({\n  watchers: [{ name: "a" }, { // who\n manager: { ');
  await offered(page, "name required string", "manager object | null", "notify boolean");
  await keyboard.type("notify: ");
  await offered(page, "false", "true");
  assert.deepEqual(errors, []);
});

test("Enter after a space or a whole word starts a line, and completion outlasts an outage", async (t) => {
  const { page } = await open(t);
  const { keyboard } = page;
  await begin(page, "await toolm");
  await offered(page, "toolmesh");
  await keyboard.press("Enter");
  await keyboard.type(".desk_create_ticket");
  await offered(page, "desk_create_ticket write");
  await keyboard.press("Enter");
  await keyboard.type("input");
  await offered(page, "input");
  await keyboard.press("Enter");
  assert.match(await scriptOf(editor(page)), /^await toolmesh\.desk_create_ticket\n *input\n *$/);

  await page.route("**/tools/desk_create_ticket", (route) => route.abort(), { times: 1 });
  await Promise.all([page.waitForEvent("requestfailed"), begin(page, "toolmesh.desk_create_ticket({ ")]);
  await begin(page, "toolmesh.desk_create_ticket({ ");
  await offered(page, "title required string");
  await keyboard.press("Enter");
  assert.match(await scriptOf(editor(page)), /^toolmesh\.desk_create_ticket\(\{ ?\n *$/);
});

test("it keeps undo, runs by key, marks an error and lets the keyboard out", async (t) => {
  const { page, errors } = await open(t);
  const { keyboard } = page;
  const script = 'const face: string = "😀";\nconst a = "😀"; await toolmesh.desk_ecko({});';
  await editor(page).fill(script);
  await keyboard.press("ControlOrMeta+Enter");
  assert.match(await page.locator(".cm-line.fault").textContent(), /^const a/);
  assert.match((await page.locator(".cm-line mark").allTextContents()).join(""), /^(toolmesh\.)?desk_ecko$/);
  assert.equal(await scriptOf(editor(page)), script);
  const colourOf = (word) =>
    editor(page).getByText(word, { exact: true }).first().evaluate((e) => getComputedStyle(e).color);
  assert.equal(new Set([await colourOf("const"), await colourOf("string"), await colourOf('"😀"')]).size, 3);
  await screenshot(page, "editor-fault");

  // Typing over a selection of several colours is where a browser would write a style attribute.
  await editor(page).click();
  await keyboard.press("ControlOrMeta+Home");
  await keyboard.press("ArrowRight");
  await keyboard.press("Shift+ArrowDown");
  await keyboard.type("x");
  await page.locator(".cm-line.fault").waitFor({ state: "detached" });
  await keyboard.press("ControlOrMeta+z");
  assert.equal(await scriptOf(editor(page)), script);

  const input = await page.context().newCDPSession(page);
  await input.send("Input.imeSetComposition", { text: "に", selectionStart: 1, selectionEnd: 1 });
  await input.send("Input.insertText", { text: "日本" });
  assert.match(await scriptOf(editor(page)), /^c日本onst a = /);

  const hasFocus = () => editor(page).evaluate((content) => content.matches(":focus"));
  await keyboard.press("Tab");
  assert.equal(await hasFocus(), false);
  await keyboard.press("Shift+Tab");
  assert.equal(await hasFocus(), true);

  await editor(page).fill('"bill\u202Efdp.exe\u{E0041} a\u200Bb 👩‍👩‍👧 ❤️ 1️⃣"');
  const marked = await page.locator(".cm-line .unseen").allTextContents();
  assert.deepEqual(marked, ["⟨U+202E⟩", "⟨U+E0041⟩", "⟨U+200B⟩"]);
  await screenshot(page, "editor-unseen");

  await page.setViewportSize({ width: 360, height: 700 });
  await begin(page, `// ${"long ".repeat(50)}\nconst ticket = await toolmesh.ticket`);
  await offered(page, "desk_create_ticket write");
  const { x, width } = await page.getByRole("listbox", { name: "Completions" }).boundingBox();
  assert.ok(x >= 0 && x + width <= 360);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  assert.deepEqual(errors, []);
});

test("a text area stands in while CodeMirror loads, and hands over what was typed", async (t) => {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  const { page, errors } = await open(t, (route) => released.then(() => route.continue()));
  await editor(page).fill("1 + 3");
  await page.keyboard.press("ArrowLeft");
  release();
  await page.locator(".cm-content").waitFor();
  await page.keyboard.type("2");
  assert.equal(await scriptOf(editor(page)), "1 + 23");
  assert.deepEqual(errors, []);
});

test("scripts can be written and run without CodeMirror", async (t) => {
  const { page } = await open(t, (route) => route.fulfill({ status: 503 }));
  await page.getByText("CodeMirror did not load").waitFor();
  await editor(page).fill("6 * 7");
  await page.keyboard.press("ControlOrMeta+Enter");
  await page.locator(".output").getByText("42", { exact: true }).waitFor();
  await screenshot(page, "editor-plain");
});
