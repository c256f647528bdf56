// Queries too quick for the log, on the page of one real server.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { assertAccessible, chart, PHONE, panel, startBrowser, visit } from "./support/browser.js";
import { eventually, openRecording, startLeafwatch, startMongod, stopAll } from "./support/servers.js";

const MARKUP = "<img src=x onerror=alert(1)>";

after(stopAll);

test("a scan that is never logged shows in the load, and as a shape with estimates", async () => {
  // However busy this machine is, no run may be logged.
  const [browser, mongod] = await Promise.all([startBrowser(), startMongod("8.0", ["--slowms", "600000"])]);
  const orders = (await mongod.connect(MARKUP)).db("shop").collection("orders");
  await orders.insertMany(Array.from({ length: 20_000 }, (_, number) => ({ email: `${number}` })));
  const monitor = await startLeafwatch([mongod.uri]);
  let isSeen = false;
  const scanning = (async () => {
    while (!isSeen) await orders.find({ email: "7" }).toArray();
  })();
  await eventually("advice from samples", async () =>
    (await monitor.api("shapes")).some(({ advice, applications }) => advice.length && applications.length),
  ).finally(() => {
    isSeen = true;
  });
  await scanning;

  await visit(browser, monitor.url, async (page) => {
    const [load, shapes] = [panel(page, "Load"), panel(page, "Shapes by total time")];
    await load.locator("canvas").waitFor();
    await load.getByText(/^Cores/).waitFor();
    await shapes.getByText(/^No slow operation · \d+ shapes? estimated/).waitFor();
    assert.match(await shapes.getByRole("row", { name: /shop\.orders/ }).innerText(), /~[\d.]+ m?s\s+–/);
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      shapes.getByRole("button", { name: /CSV/ }).click(),
    ]);
    assert.match(readFileSync(await download.path(), "utf8"), /createIndex.*,"yes",0,[\d.]+,,[\d.]+\r\n/);

    await load.getByRole("link", { name: /find shop\.orders/ }).click();
    await panel(page, "Estimated from samples")
      .getByText(/^~\d+%$/)
      .waitFor();
    await panel(page, "Plans").getByText("COLLSCAN").waitFor();
    await panel(page, "Applications").getByText(MARKUP).waitFor();
    await chart(page, "Load").locator("canvas").waitFor();
    assert.doesNotMatch(await page.locator("main").innerText(), /\b(?<![.,])0 ms|Median|How many/);

    await page.goBack();
    await load.getByLabel("Slice load by").selectOption("application");
    await load.getByRole("cell", { name: MARKUP }).waitFor();
    assert.match(page.url(), /by=application/);
    assert.equal(await page.locator("img[src=x]").count(), 0);
  });

  await monitor.stop("SIGTERM");
  const recording = await openRecording(monitor.folder);
  const check = async (page) => {
    await panel(page, "Load").getByRole("cell", { name: MARKUP }).waitFor();
    await assertAccessible(page);
  };
  await visit(browser, `${recording.url}#/server?by=application`, check, PHONE);
});
