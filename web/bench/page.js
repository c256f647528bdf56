// Measures the page: its size, the time to its first chart, and how it bears a large fleet in a storm.
//
// Usage: LEAFWATCH_BIN=../target/release/leafwatch npm run bench [SECONDS_FOR_EACH_VIEW]

import { get } from "node:http";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { startBrowser, visit } from "../test/support/browser.js";
import { startLeafwatch, startMongod, stopAll } from "../test/support/servers.js";
import { startFleet } from "./fleet.js";

const SECONDS = Number(process.argv[2] ?? 60);
const LOAD = { servers: 200, operationsPerSecond: 1000 };
const SHAPES = 20;
const LOADS = 11;
/** As many as 15 minutes hold at the default interval. They are taken quicker here. */
const SAMPLES = 900;

const percentile = (values, part) => values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * part)];

const judge = (figure, goal, isMet) => console.log(`${figure}. Goal ${goal}: ${isMet ? "met" : "MISSED"}`);

async function compressedBytes(url) {
  const answer = await new Promise((resolve) =>
    get(url, { headers: { "accept-encoding": "gzip" } }, resolve),
  );
  return (await buffer(answer)).length;
}

/** From the start of the navigation, with an empty cache, to the frame after the first chart is drawn. */
async function firstChartMs(browser, url) {
  const context = await browser.newContext({ viewport: { width: 1400, height: 900 } });
  const page = await context.newPage();
  await page.addInitScript(() => {
    window.firstChart = new Promise((resolve) => {
      const painted = () => requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
      new MutationObserver(() => document.querySelector("canvas") && painted()).observe(document, {
        childList: true,
        subtree: true,
      });
    });
  });
  await page.goto(url, { waitUntil: "commit" });
  await page.waitForFunction(() => document.querySelector("canvas"), null, { polling: 1000 });
  const ms = await page.evaluate(() => window.firstChart);
  await context.close();
  return ms;
}

async function bear(page) {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable");
  const metrics = async () => {
    const { metrics } = await devtools.send("Performance.getMetrics");
    return Object.fromEntries(metrics.map(({ name, value }) => [name, value]));
  };
  const kept = async () => {
    await devtools.send("HeapProfiler.collectGarbage");
    return metrics();
  };
  const frameGaps = (seconds) =>
    new Promise((resolve) => {
      const times = [];
      const frame = (time) => {
        times.push(time);
        if (time - times[0] < seconds * 1000) requestAnimationFrame(frame);
        else resolve(times.slice(1).map((later, index) => later - times[index]));
      };
      requestAnimationFrame(frame);
    });

  await sleep(10_000);
  const [points, gaps] = [[await kept()], []];
  let [busy, elapsed] = [0, 0];
  for (let part = 0; part < 3; part++) {
    gaps.push(...(await page.evaluate(frameGaps, SECONDS / 3)));
    const [start, end] = [points.at(-1), await metrics()];
    busy += end.ThreadTime - start.ThreadTime;
    elapsed += end.Timestamp - start.Timestamp;
    points.push(await kept());
  }
  if (await page.getByText("No connection to leafwatch").count())
    throw new Error("the page lost its connection");
  return {
    "frames a second": Math.round((1000 * gaps.length) / gaps.reduce((sum, gap) => sum + gap)),
    "p99 frame (ms)": Math.round(percentile(gaps, 0.99)),
    "main thread busy": `${Math.round((100 * busy) / elapsed)}%`,
    "heap (MiB)": points.map(({ JSHeapUsedSize }) => (JSHeapUsedSize / 2 ** 20).toFixed(1)).join(" "),
    "DOM nodes": points.map(({ Nodes }) => Nodes).join(" "),
  };
}

try {
  const [browser, mongod] = await Promise.all([startBrowser(), startMongod("8.0", ["--slowms", "30"])]);
  const monitor = await startLeafwatch([mongod.uri, "--interval", "100ms"]);
  const shop = (await mongod.connect("bench")).db("shop");
  for (let shape = 0; shape < SHAPES; shape++) {
    await shop.collection(`c${shape}`).insertOne({});
    await shop.collection(`c${shape}`).findOne({ $where: `sleep(${40 + 10 * shape}) || true` });
  }
  const sizes = await Promise.all(
    ["", "app.js", "app.css", "icon.svg"].map((file) => compressedBytes(monitor.url + file)),
  );
  const kilobytes = sizes.reduce((sum, size) => sum + size) / 1000;
  judge(`Bundle: ${kilobytes.toFixed(1)} KB compressed`, "under 100 KB", kilobytes < 100);

  const samples = async () => (await monitor.api("series?names=connections_current&points=10000")).t.length;
  while ((await samples()) < SAMPLES) await sleep(1000);
  const loads = [];
  while (loads.length < LOADS) loads.push(await firstChartMs(browser, monitor.url));
  const [median, slowest] = [0.5, 1].map((part) => Math.round(percentile(loads, part)));
  judge(
    `First chart, with ${SAMPLES} samples or more: median ${median} ms, slowest ${slowest} ms of ${LOADS} cold loads`,
    "within 300 ms",
    median <= 300,
  );

  const fleet = await startFleet(monitor, LOAD);
  const results = {};
  for (const view of ["overview", "server", "queries"]) {
    await visit(browser, `${fleet.url}/#/${view}`, async (page) => {
      results[view] = await bear(page);
    });
  }
  console.log(
    `${LOAD.servers} servers and ${LOAD.operationsPerSecond} slow operations a second, for ${SECONDS} s each:`,
  );
  console.table(results);
} finally {
  await stopAll();
}
