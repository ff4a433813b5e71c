import assert from "node:assert/strict";
import { test } from "node:test";
import { newPage, screenshot, settings } from "./browser.mjs";

test("an admin reads a held change as text, and accepts it", async (t) => {
  const { page } = await newPage(t);
  await page.goto(`${settings.local}/#/backends`);
  await page.getByText(settings.markup).waitFor();
  assert.equal(await page.locator("b, img[onerror]").count(), 0);
  await page.getByRole("link", { name: /^Backends [1-9]/ }).waitFor();
  await screenshot(page, "held");
  await page.getByRole("button", { name: "Accept these changes" }).click();
  await page.getByRole("link", { name: "1 tool" }).waitFor();
  assert.equal(await page.getByText("Held changes").count(), 0);
  await page.getByRole("link", { name: "Backends", exact: true }).waitFor();
});
