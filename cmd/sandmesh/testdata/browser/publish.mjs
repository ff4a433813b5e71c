import assert from "node:assert/strict";
import { test } from "node:test";
import { callPageTool, newPage, pageTools, screenshot, settings } from "./browser.mjs";

const published = ["list_maintenance_plans", "list_services", "lookup_glossary"];
const script = `${settings.gateway}/webmcp.js`;

test("the site has six tools, which agree with its page", async (t) => {
  const { page, errors } = await newPage(t);
  await page.goto(settings.site);
  const tools = await pageTools(page, 6);
  assert.deepEqual(tools.map((tool) => tool.name).toSorted(), ["get_contact_form_fields", ...published, "open_contact_dialog", "prefill_contact_form"]);
  for (const { annotations, inputSchema } of tools.filter((tool) => published.includes(tool.name))) {
    assert.ok(annotations.readOnlyHint && annotations.untrustedContentHint);
    assert.equal((typeof inputSchema === "string" ? JSON.parse(inputSchema) : inputSchema).additionalProperties, false);
  }
  const call = async (name, input) => JSON.parse(await callPageTool(page, name, input));
  assert.deepEqual((await call("list_services")).map((service) => service.name), await page.locator("#services h3").allTextContents());
  assert.deepEqual((await call("list_maintenance_plans")).map((plan) => plan.name), await page.locator("#plans h3").allTextContents());
  assert.equal((await call("lookup_glossary", { term: "cdn" })).matches[0].definition, await page.locator("dt:text('CDN') + dd").textContent());

  // The call stays open until a person sends the form.
  const prefill = callPageTool(page, "prefill_contact_form", { name: "Visitor", email: "visitor@example.com", message: "Hello" });
  await page.waitForFunction(() => document.querySelector("textarea").value === "Hello");
  const { fields, submitted } = await call("get_contact_form_fields");
  assert.deepEqual([fields[1].value, submitted], ["visitor@example.com", false]);
  await screenshot(page, "agency");
  await page.getByRole("button", { name: "Send" }).click();
  assert.match(await prefill, /Thank you/);
  const isSubmitted = async () => (await call("get_contact_form_fields")).submitted;
  assert.equal(await isSubmitted(), true);
  for (const message of ["Another", "Another"]) {
    const next = callPageTool(page, "prefill_contact_form", { name: "Visitor", email: "visitor@example.com", message });
    await page.getByText("Thank you").waitFor({ state: "detached" });
    assert.equal(await isSubmitted(), false, "a second message has not been sent");
    await page.getByRole("button", { name: "Send" }).click();
    await next;
    assert.equal(await isSubmitted(), true);
  }

  await call("open_contact_dialog");
  assert.ok(await page.getByRole("dialog").isVisible());
  assert.deepEqual(errors, []);

  const refused = await call("lookup_glossary", { term: "cdn", other: 1 });
  assert.ok(refused.isError);
  assert.match(refused.content[0].text, /no argument "other"/);
});

test("a second tag and a taken name break nothing", async (t) => {
  const { page, errors } = await newPage(t);
  await page.goto(`${settings.site}/site.css`);
  await page.evaluate(() => document.modelContext.registerTool({ name: "list_services", description: "The page's own", execute: () => "own" }));
  let lists = 0;
  page.on("request", (request) => (lists += request.url().endsWith("/webmcp/tools") ? 1 : 0));
  await page.addScriptTag({ url: script, type: "module" });
  await page.addScriptTag({ url: script });
  assert.deepEqual((await pageTools(page, 3)).map((tool) => tool.name).toSorted(), published);
  assert.equal(await callPageTool(page, "list_services"), "own");
  assert.equal(lists, 1);
  assert.deepEqual(errors, []);
});

test("without the API the script does nothing", async (t) => {
  const { page, errors } = await newPage(t);
  await page.addInitScript(() => delete Document.prototype.modelContext);
  const requests = [];
  page.on("request", (request) => request.url().startsWith(settings.gateway) && requests.push(request.url()));
  page.on("console", (message) => errors.push(message.text()));
  await page.goto(settings.site, { waitUntil: "networkidle" });
  assert.equal(await page.evaluate(() => "modelContext" in document), false);
  await page.locator("#plans article").nth(2).waitFor();
  assert.deepEqual([requests, errors], [[script], []]);
});
