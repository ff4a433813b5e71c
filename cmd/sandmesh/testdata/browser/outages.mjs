// Backends says what is down, and what of the configuration is not in force.
import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { test } from "node:test";
import { card, newPage, pollNow, screenshot, see, settings } from "./browser.mjs";

const { url, control, config } = settings;
const cause = (event) => fetch(`${control}/${event}`, { method: "POST" });

test("the screen follows the configuration, the backends and the server itself", async (t) => {
  const { page } = await newPage(t);
  const shows = async (locator) => {
    const polling = setInterval(() => pollNow(page).catch(() => {}), 500);
    await locator.waitFor().finally(() => clearInterval(polling));
  };
  const state = (backend, word) => shows(card(page, new RegExp(`^${backend}`)).locator(".badge", { hasText: word }));
  const count = (text) => shows(page.getByRole("link", { name: `Backends ${text}`.trim(), exact: true }));
  await page.goto(`${url}/#/backends`);
  for (const backend of ["todo", "described", "remote", "child"]) await state(backend, "ready");

  const good = await readFile(config, "utf8");
  await writeFile(config, `${good}limits: {timeout: soon}\n`);
  await shows(card(page, "The configuration was rejected").getByText("must be a duration"));
  await count("1");
  await screenshot(page, "rejected");
  await writeFile(config, `${good}public_url: https://mesh.example.com\n`);
  await shows(page.getByText("A restart is needed for the change to public_url"));
  await count("");
  assert.equal(await page.getByText("was rejected").count(), 0);

  await cause("edit-by-script");
  await shows(card(page, "Changed files").getByText("sandmesh review --accept"));
  await count("1");

  await cause("stop-backends");
  await state("todo", "unreachable");
  await state("described", "unreachable");
  await state("remote", "unreachable");
  await state("child", "failed");
  await state("files", "ready");
  await screenshot(page, "outages");

  await cause("stop-sandmesh");
  await state("files", "unknown");
  await see(page.getByRole("alert"), "The server cannot be reached");
  await count("?");
  await screenshot(page, "server-down");
});
