// The Clients view, on a real server.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { assertAccessible, chart, PHONE, panel, startBrowser, visit } from "./support/browser.js";
import { eventually, startLeafwatch, startMongod, stopAll } from "./support/servers.js";

after(stopAll);

test("an application that holds many connections leads the table, and still does at that moment once it has gone", async () => {
  const [browser, server] = await Promise.all([startBrowser(), startMongod("8.0")]);
  const monitor = await startLeafwatch([server.uri]);
  const mailer = await server.connect("<b>mailer</b>", { minPoolSize: 40 });
  const leader = async () => (await monitor.api("clients"))[0];
  await eventually("the count", async () => (await leader())?.connections >= 40);
  const at = Date.now();

  await visit(browser, `${monitor.url}#/clients`, async (page) => {
    const first = panel(page, "Connected now").getByRole("row").nth(1);
    assert.match(await first.innerText(), /<b>mailer<\/b>\s+127\.0\.0\.1.*nodejs/s);
    await chart(page, "Connections by application").getByText("<b>mailer</b>").waitFor();
    await page.getByLabel("Slice connections by").selectOption("driver");
    await chart(page, "Connections by driver")
      .getByText(/nodejs/)
      .waitFor();
    await assertAccessible(page);
    await mailer.close();
    await first.getByText("setup").waitFor();
  });
  const past = async (page) => {
    await page.getByRole("table", { name: "Clients" }).getByText("<b>mailer</b>").waitFor();
    await assertAccessible(page);
  };
  await visit(browser, `${monitor.url}#/clients?at=${at}`, past, PHONE);
});
