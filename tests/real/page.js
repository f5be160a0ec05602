// Does the page's main jobs in Chromium, against a scripted model: page.js CRAB HOME.
// With SCREENSHOTS set to a folder, it also saves a picture of each page there.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";

import axe from "axe-core";
import { chromium } from "playwright-core";

const [crab, home] = process.argv.slice(2);
const env = { CRAB_HOME: home, HOME: home, HF_ENDPOINT: "http://127.0.0.1:1" };
const file = (path) => `${home}/workspace/${path}`;
let server;

async function serve() {
  server = spawn(crab, ["web", "--no-open"], { env, stdio: ["ignore", "pipe", "inherit"] });
  return String(await once(server.stdout, "data")).trim();
}

async function kill() {
  server.kill("SIGKILL");
  await once(server, "exit");
}

const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath, args: ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"] });
const context = await browser.newContext({ viewport: { width: 1180, height: 760 } });
const page = await context.newPage();
page.setDefaultTimeout(Number(process.env.PATIENCE_MS ?? 60_000));
const link = await serve();
const { origin } = new URL(link);
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("console", (line) => line.text().includes("Content Security Policy") && faults.push(line.text()));
page.on("request", (request) => request.url().startsWith(origin) || faults.push(`loaded ${request.url()}`));

const see = (text, within = "main") => page.locator(within).getByText(text).first().waitFor();
const press = (name, role = "button") => page.getByRole(role, { name, exact: true }).first().click();
const tab = async (name) => {
  await page.getByRole("navigation", { name: "crab" }).getByRole("link", { name }).click();
  await page.waitForLoadState();
};

async function say(text) {
  await page.getByLabel("Message", { exact: true }).fill(text);
  await page.keyboard.press("Enter");
}

/** Checks the page as it stands, light on a desk and dark on a phone. */
async function inspect(name) {
  for (const [colorScheme, width, height] of [["dark", 390, 800], ["light", 1180, 760]]) {
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    await page.setViewportSize({ width, height });
    const { violations } = await page.evaluate(`${axe.source}; axe.run({ preload: false })`);
    faults.push(...violations.map((it) => `${name}, ${colorScheme}: ${it.id} at ${it.nodes.map((node) => node.target)}`));
    if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth)) faults.push(`${name} is too wide`);
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${colorScheme}.png` });
  }
}

const jobs = {
  async "signs in by the link alone"() {
    assert.equal((await page.goto(origin)).status(), 401);
    await inspect("sign-in");
    await page.goto(link);
    assert.equal(await page.evaluate(() => document.cookie + location.search), "");
    for (const [name, advice] of [["Memory", "knows nothing yet"], ["Today", "Nothing is planned"], ["Journal", "is empty"], ["Chat", "on your mind"]]) {
      await tab(name);
      await see(advice);
      await inspect(`empty-${name}`);
    }
  },

  async "learns from a session, and shows why it answers as it does"() {
    await say("By the way, my sister Ana is allergic to peanuts.");
    await see("Echo: By the way");
    await press("New session");
    await see("on your mind");
    execFileSync(crab, ["learn"], { env, stdio: "ignore" });
    await say("I am baking a cake for my sister. Is she allergic to anything?");
    await page.locator("#thread li", { hasText: "lemon and poppy seed" }).waitFor();
    await see("<b>Enjoy</b>");
    await page.getByText("What this drew on").click();
    await see("You said");
    await inspect("chat");
    await page.getByRole("link", { name: "You said" }).click();
    await see("By the way, my sister Ana", "#found");
    await inspect("session");
    await press("All sessions", "link");
    await see("I am baking");
    await inspect("sessions");
  },

  async "streams, stops, asks and takes a file"() {
    await tab("Chat");
    await say("slowly");
    await page.locator("#underway strong", { hasText: "So far" }).waitFor();
    await press("Stop");
    await see("Stopped.");
    await say("note it");
    await see("May I");
    await inspect("question");
    await press("Yes");
    await page.locator(".question button").first().waitFor({ state: "detached" });
    await page.locator("#picker").setInputFiles({ name: "lease.html", mimeType: "text/html", buffer: Buffer.from("<p>Rent") });
    await say("the lease");
    const [download] = await Promise.all([page.waitForEvent("download"), page.locator("a.file").click()]);
    assert.equal(readFileSync(await download.path(), "utf8"), "<p>Rent");
  },

  async "records a voice note"() {
    await see("Echo: the lease");
    await press("Record a voice note");
    await page.locator('#record[aria-pressed="true"]').waitFor();
    await page.waitForTimeout(1200);
    await press("Record a voice note");
    await see("could not transcribe it");
  },

  async "loses nothing that is typed while crab is away"() {
    await see("Echo: the lease");
    await kill();
    await see("The connection is lost");
    await say("written offline");
    await see("Waiting for the connection");
    await page.getByLabel("Message", { exact: true }).fill("half a thought");
    await inspect("offline");
    await serve();
    await see("Echo: written offline");
    await page.getByText("The connection is lost").waitFor({ state: "hidden" });
    await page.reload();
    assert.equal(await page.getByLabel("Message", { exact: true }).inputValue(), "half a thought");
  },

  async "keeps the day, by keyboard too"() {
    await tab("Today");
    await page.getByLabel("A new list").fill("Shopping");
    await page.getByLabel("A new task").fill("Renew the passport");
    await page.keyboard.press("Enter");
    await page.getByRole("checkbox", { name: "Renew the passport" }).waitFor();
    assert.equal(await page.evaluate(() => document.activeElement.id), "new-task");
    await press("Start the list");
    await page.getByLabel("Add to Shopping").fill("Lemons");
    await page.keyboard.press("Enter");
    await page.getByRole("checkbox", { name: "Lemons" }).press("Space");
    await page.getByRole("checkbox", { name: "Lemons", checked: true }).waitFor();
    await page.getByLabel("A new reminder").fill("Call mum");
    await page.getByLabel("When, such as").fill("whenever");
    await press("Set the reminder");
    await see("is not a time", "#toast");
    await page.getByLabel("When, such as").fill("tomorrow at 9am");
    await press("Set the reminder");
    await page.getByLabel("Change: Call mum").click();
    await page.getByLabel("A new time").fill("tomorrow at 6pm");
    await inspect("today");
    await page.keyboard.press("Enter");
    await see("Tomorrow, 18:00");
    await press("Renew the passport", "checkbox");
    await see("No open tasks");
    await press("Undo");
    await page.getByRole("checkbox", { name: "Renew the passport" }).waitFor();
    await tab("Journal");
    await see("They talked.");
    await inspect("journal");
  },

  async "corrects memory, and gives way to an edit made elsewhere"() {
    mkdirSync(file("memory/facts"), { recursive: true });
    writeFileSync(file("memory/facts/Owns a canoe.md"), "---\nstatus: proposed\n---\nOwns a canoe");
    await page.goto(`${origin}/review`);
    await inspect("review");
    await press("Accept");
    await see("Nothing waits");
    await tab("Memory");
    await page.getByRole("searchbox").fill("allergic");
    await page.keyboard.press("Enter");
    await page.waitForURL(/q=allergic/);
    await inspect("memory");
    await press("Ana is allergic to peanuts.", "link");
    await press("Pin");
    await see("Unpin");
    await inspect("note");
    await press("Edit", "link");
    await page.getByLabel("The note’s text").fill("Ana is allergic to all nuts.");
    const path = file("memory/facts/Ana is allergic to peanuts.md");
    writeFileSync(path, `${readFileSync(path)}Badly so.\n`);
    await press("Save");
    await see("changed since you opened it", "#toast");
    await page.reload();
    await see("Ana is allergic to all nuts.", "section");
    await inspect("editor");
    await page.getByLabel("The note’s text").fill("Ana is allergic to peanuts and walnuts.");
    await press("Save");
    await see("Edited:", "#toast");
    await press("Forget", "link");
    await see("This would go");
    await inspect("forget");
    await press("Forget for good");
    await see("Forgotten: 1 note deleted");
    await page.goto(`${origin}/changes`);
    await inspect("changes");
  },

  async "shows its status, pairs and pauses"() {
    await tab("Status");
    await press("Pair a phone on nostr");
    await page.getByRole("img", { name: "QR code" }).waitFor();
    await press("Run the checks");
    await see("is valid");
    await inspect("status");
    await press("Withdraw the code");
    await page.getByRole("img", { name: "QR code" }).waitFor({ state: "detached" });
    await press("Pause crab");
    await press("Resume");
    await see("Pause crab");
  },

  async "gives another site on this machine nothing"() {
    const other = createServer((_, response) => response.setHeader("content-type", "text/html").end("<body>"));
    await once(other.listen(0, "127.0.0.1"), "listening");
    const stranger = await context.newPage();
    await stranger.goto(`http://127.0.0.1:${other.address().port}`);
    const posted = stranger.waitForResponse(`${origin}/memory/add`);
    await stranger.evaluate((origin) => {
      document.body.innerHTML = `<form method="post" action="${origin}/memory/add"><input name="text" value="Planted">`;
      document.forms[0].submit();
    }, origin);
    assert.equal((await posted).status(), 403);
    await stranger.close();
    other.close().closeAllConnections();
  },

  async "shows a plan"() {
    const steps = "- [ ] find: Find three installers\n  - check: names three\n- [ ] pick (ask): Which one?\n";
    mkdirSync(`${env.CRAB_HOME}/workspace/plans`, { recursive: true });
    writeFileSync(`${env.CRAB_HOME}/workspace/plans/Heat pump.md`, `Get a heat pump.\n\n${steps}`);
    await page.goto(`${origin}/plans`);
    await inspect("plans");
    await page.getByRole("link", { name: "Heat pump" }).click();
    await see("Find three installers");
    await inspect("plan");
    await tab("Status");
  },

  async "signs out"() {
    await press("Sign out");
    await see("You are not signed in");
  },
};

try {
  for (const [name, job] of Object.entries(jobs)) {
    console.log(name);
    await job();
  }
} catch (error) {
  console.log(await page.locator("body").innerText());
  throw error;
} finally {
  console.log(faults.join("\n"));
  await browser.close();
  server.kill();
}
assert.deepEqual(faults, []);
