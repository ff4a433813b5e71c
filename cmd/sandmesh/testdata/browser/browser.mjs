// What the browser tests share. With SCREENSHOTS set to a folder, they save a picture of each view there.
import { after } from "node:test";
import { chromium } from "playwright-core";

export const settings = JSON.parse(process.env.SETTINGS);

const browser = await chromium.launch({ executablePath: settings.chromium, args: ["--enable-features=WebMCP"], timeout: 180_000 });
after(() => browser.close());

/** Opens a page in a context of its own. Its errors, which include violations of a CSP, are collected. */
export async function newPage(t) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 } });
  t.after(() => context.close());
  context.setDefaultTimeout(Number(process.env.PATIENCE_MS ?? 60_000));
  const page = await context.newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(String(error)));
  // A page that names no icon is asked for one anyway, and a past run's output may not be kept.
  const mayBeMissing = (message) => /\/(favicon\.ico|runs\/\w+\/(answer|result))$/.test(message.location().url);
  page.on("console", (message) => message.type() === "error" && !mayBeMissing(message) && errors.push(message.text()));
  return { page, errors };
}

export const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();
export const see = (scope, text) => scope.getByText(text).filter({ visible: true }).first().waitFor();
export const card = (page, title) => page.locator("section.card").filter({ has: page.getByRole("heading", { name: title }) });

/** Reads a short script from the editor, or from the text area that stands in while that loads. */
export const scriptOf = (editor) => editor.evaluate((content) =>
  content.value ?? Array.from(content.querySelectorAll(".cm-line"), (line) => line.textContent).join("\n"));

/** The console polls at once when its tab comes into view, which spares a test the wait. */
export const pollNow = (page) => page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));

/** Goes through the provider's own pages. */
export async function logIn(page, login) {
  await page.locator("[name=login]").fill(login);
  await page.locator("[name=password]").fill("any");
  await page.locator("[type=submit]").click();
  await press(page, "Continue");
}

/**
 * Clicks twice on one spot, as two single clicks. The browser is told when each happened, so a slow machine does not
 * stretch the gap. The second is not sent before `meanwhile` has ended.
 */
export async function clickTwice(control, gapMs, meanwhile) {
  await control.click({ trial: true });
  const { x, y, width, height } = await control.boundingBox();
  const session = await control.page().context().newCDPSession(control.page());
  const click = async (ms) => {
    const spot = { x: x + width / 2, y: y + height / 2, button: "left", clickCount: 1, timestamp: ms / 1000 };
    for (const type of ["mousePressed", "mouseReleased"]) await session.send("Input.dispatchMouseEvent", { type, ...spot });
  };
  const first = Date.now();
  await click(first);
  await Promise.all([control.page().waitForTimeout(gapMs), meanwhile?.()]);
  await click(first + gapMs);
}

export async function pageTools(page, count) {
  for (const deadline = Date.now() + 60_000; ; await page.waitForTimeout(50)) {
    const tools = await page.evaluate(async () =>
      (await document.modelContext.getTools()).map(({ name, description, inputSchema, annotations }) => ({ name, description, inputSchema, annotations })),
    );
    if (tools.length >= count || Date.now() > deadline) return tools;
  }
}

export const callPageTool = (page, name, input = {}) =>
  page.evaluate(
    async (call) => document.modelContext.executeTool((await document.modelContext.getTools()).find((tool) => tool.name === call.name), call.input),
    { name, input },
  );

export async function screenshot(page, name) {
  if (!process.env.SCREENSHOTS) return;
  for (const [suffix, colorScheme, width] of [["phone", "light", 360], ["phone-dark", "dark", 360], ["dark", "dark", 1280], ["light", "light", 1280]]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    await page.evaluate(() => scrollTo(0, 0));
    await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${suffix}.png`, fullPage: true });
  }
}
