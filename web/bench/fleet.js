// Stands between the page and a real leafwatch, and multiplies its one server into a large, stormy fleet.

import { WebSocket, WebSocketServer } from "ws";
import { forward, listen } from "../test/support/web.js";

const FRAME_MS = 50;
const MEMBERS_PER_SET = 5;

export async function startFleet(monitor, { servers, operationsPerSecond }) {
  const { port } = new URL(monitor.url);
  const names = Array.from({ length: servers }, (_, index) => `db${index}.example:27017`);
  const [real] = await monitor.api("servers");
  const operations = await monitor.api("slow-operations?internal=false");

  const fleet = await listen(async (incoming, outgoing) => {
    const url = new URL(incoming.url, monitor.url);
    const asked = url.searchParams.get("server");
    if (asked) url.searchParams.set("server", real.name);
    if (url.pathname !== "/api/v1/series")
      return forward(port, url.pathname + url.search, incoming, outgoing);
    const answer = await (await fetch(url)).json();
    outgoing.end(JSON.stringify({ ...answer, server: asked }));
  });

  new WebSocketServer({ server: fleet }).on("connection", (viewer) => {
    const send = (frame) => viewer.send(JSON.stringify(frame));
    const source = new WebSocket(`ws://127.0.0.1:${port}/ws`);
    let [sample, timer, samplesSent, operationsSent] = [{ values: real.latest }, undefined, 0, 0];

    const sendWhatIsDue = (elapsedSeconds) => {
      for (; samplesSent < elapsedSeconds * servers; samplesSent++) {
        const server = names[samplesSent % servers];
        send({ type: "sample", server, time: Date.now(), values: sample.values, replication: null });
      }
      const due = [];
      for (; operationsSent < elapsedSeconds * operationsPerSecond; operationsSent++) {
        const [operation, server] = [
          operations[operationsSent % operations.length],
          names[operationsSent % servers],
        ];
        due.push({ ...operation, server, time: Date.now() });
      }
      // The worst case: a frame for each.
      for (const operation of due) send({ type: "slow_operations", operations: [operation], omitted: 0 });
    };
    source.on("message", (text) => {
      const frame = JSON.parse(text);
      if (frame.type === "sample") sample = frame;
      if (frame.type !== "snapshot" || timer) return;
      const member = (name, index) => ({
        ...frame.servers[0],
        name,
        set: `rs${Math.floor(index / MEMBERS_PER_SET)}`,
        deployment: `rs${Math.floor(index / MEMBERS_PER_SET)}`,
        role: index % MEMBERS_PER_SET === 0 ? "primary" : "secondary",
      });
      send({ ...frame, interval_ms: 1000, servers: names.map(member) });
      const began = performance.now();
      timer = setInterval(() => sendWhatIsDue((performance.now() - began) / 1000), FRAME_MS);
    });
    viewer.on("close", () => {
      clearInterval(timer);
      source.close();
    });
  });
  return fleet;
}
