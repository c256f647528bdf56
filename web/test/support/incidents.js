// Real trouble on a real replica set. Each function starts some, and gives the function that ends it.

import { eventually } from "./servers.js";

const DOCUMENTS = 150_000;

export async function fillShop(primary) {
  const shop = (await primary.connect("setup")).db("shop");
  await shop.collection("orders").insertMany([0, 1, 2, 3, 4].map((_id) => ({ _id, n: 0 })));
  for (let start = 0; start < DOCUMENTS; start += 500) {
    const products = Array.from({ length: 500 }, (_, offset) => ({
      tenant: offset % 50,
      sku: start + offset,
    }));
    await shop.collection("products").insertMany(products, { writeConcern: { w: 1 } });
  }
}

/** It ends with the index that it lacked. */
export async function upsertWithoutIndex(primary) {
  const products = (await primary.connect("catalog-import")).db("shop").collection("products");
  const upserts = Array.from({ length: 12 }, (_, sku) => ({
    updateOne: { filter: { tenant: 7, sku: `new-${sku}` }, update: { $set: { stock: 1 } }, upsert: true },
  }));
  await products.bulkWrite(upserts);
  return () => products.createIndex({ tenant: 1, sku: 1 });
}

/** An idle transaction holds a lock, an index build queues behind it, and four updates behind that. */
export async function blockWrites(primary) {
  const orders = (client) => client.db("shop").collection("orders");
  const [billing, migration, checkout] = await Promise.all(
    ["billing-batch", "migration", "checkout"].map((name) => primary.connect(name)),
  );
  const session = billing.startSession();
  session.startTransaction();
  await orders(billing).updateOne({ _id: 0 }, { $inc: { n: 1 } }, { session });
  const build = orders(migration).createIndex({ n: 1 });
  await eventually("the index build to wait", async () => {
    const { inprog } = await primary.admin.command({
      currentOp: 1,
      appName: "migration",
      waitingForLock: true,
    });
    return inprog.length > 0;
  });
  const updates = [1, 2, 3, 4].map((_id) => orders(checkout).updateOne({ _id }, { $inc: { n: 1 } }));
  return async () => {
    await session.abortTransaction();
    await Promise.all([build, ...updates]);
  };
}

/** The secondaries are fsync-locked, and a majority write waits for them. */
export async function stallMajority([primary, ...secondaries]) {
  const onEach = (command) => Promise.all(secondaries.map(({ admin }) => admin.command(command)));
  await onEach({ fsync: 1, lock: true });
  const orders = (await primary.connect("checkout")).db("shop").collection("orders");
  const write = orders.insertOne({ n: 1 }, { writeConcern: { w: "majority" } });
  return async () => {
    await onEach({ fsyncUnlock: 1 });
    await write;
  };
}
