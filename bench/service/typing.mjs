// Prints the processor time of the page's main thread for a key typed into the console's editor, in microseconds.
// Arguments: Chromium, the server's address, a key for it, and the lengths of the scripts in lines.
import { chromium } from "playwright-core";

const [executablePath, url, key, ...lengths] = process.argv.slice(2);
const typed = "const total = first + second * 2; ";

const browser = await chromium.launch({ executablePath });
for (const length of lengths) {
  const page = await browser.newPage();
  await page.goto(`${url}/#/run`);
  await page.getByLabel("API key").fill(key);
  await page.keyboard.press("Enter");
  const editor = page.locator(".cm-content");
  await editor.click();
  await page.keyboard.press("ControlOrMeta+a");
  const script = Array.from({ length }, (_, n) => `const r${n} = await toolmesh.peer_echo({ message: "${n}" });\n`);
  await editor.evaluate((content, text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", text);
    content.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
  }, script.join(""));

  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  const seconds = async () =>
    (await devtools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration").value;
  const type = async () => {
    for (const character of typed) {
      await page.keyboard.type(character);
      await page.evaluate(() => new Promise(requestAnimationFrame));
    }
  };
  await type();
  const before = await seconds();
  await type();
  console.log(Math.round(((await seconds() - before) / typed.length) * 1e6));
  await page.close();
}
await browser.close();
