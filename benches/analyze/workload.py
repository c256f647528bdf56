"""Records a varied log from a real mongod: workload.py MONGOD OUTPUT OPERATIONS"""

import datetime
import random
import socket
import subprocess
import sys
import tempfile
import uuid

import pymongo
from bson import ObjectId, Regex
from pymongo import DeleteOne, InsertOne, UpdateOne

COLLECTIONS = ["orders", "users", "products", "events", "carts", "reviews"]
APPLICATIONS = ["storefront", "checkout", "catalog-import", "reporting"]
FIELDS = ["status", "total", "customer", "createdAt", "address.city", "tags", "sku", "score"]
WORDS = ["new", "paid", "shipped", "Zürich", "東京", 'say "hi"', "a\\b", "returned", "open"]
DOCUMENTS = 300
QUERY_TEMPLATES = 120

rng = random.Random()


def value(field):
    if field == "createdAt":
        return datetime.datetime(2026, 1, 1) + datetime.timedelta(minutes=rng.randrange(500_000))
    if field == "customer":
        return ObjectId(rng.randbytes(12))
    if field == "sku":
        return str(uuid.UUID(int=rng.getrandbits(128)))
    if field in ("total", "score"):
        return round(rng.uniform(0, 500), rng.choice([0, 2]))
    return rng.choice(WORDS)


def document():
    fields = {field: value(field) for field in FIELDS if "." not in field}
    items = [{"sku": value("sku"), "quantity": rng.randrange(9)} for _ in range(rng.randrange(3))]
    return fields | {"address": {"city": value("city")}, "items": items}


CONDITIONS = [
    value,
    value,
    lambda field: {"$gte": value(field)},
    lambda field: {"$gt": value(field), "$lte": value(field)},
    lambda field: {"$in": [value(field) for _ in range(rng.choice([1, 3, 5, 20]))]},
    lambda field: {"$ne": value(field)},
    lambda _: Regex("^" + rng.choice(["ne", "pa", "sh"])),
]


def template():
    """A query's structure. Each call of the result gives it new values, and its keys in a new order."""
    parts = [(field, rng.choice(CONDITIONS)) for field in rng.sample(FIELDS, rng.randint(1, 4))]
    is_or = rng.random() < 0.15

    def fill():
        clauses = [(field, condition(field)) for field, condition in rng.sample(parts, len(parts))]
        return {"$or": [dict([clause]) for clause in clauses]} if is_or else dict(clauses)

    return rng.choice(COLLECTIONS), fill, [(rng.choice(FIELDS[:4]), rng.choice([1, -1]))]


def run_one(database, name, query, sort):
    collection = database[name]
    change = {"$set": {"status": value("status")}, "$inc": {"score": 1}}
    group = {"$group": {"_id": "$status", "count": {"$sum": 1}, "total": {"$sum": "$total"}}}
    lookup = {"$lookup": {"from": "users", "localField": "customer", "foreignField": "_id", "as": "user"}}
    weighted = [
        (25, lambda: list(collection.find(query(), {"items": 0}).limit(10))),
        (15, lambda: list(collection.find(query()).sort(sort).limit(10))),
        (10, lambda: collection.find_one({"_id": rng.randrange(DOCUMENTS)})),
        (3, lambda: list(collection.find(query()).batch_size(10).limit(30))),
        (8, lambda: list(collection.aggregate([{"$match": query()}, group, {"$sort": {"total": -1}}]))),
        (3, lambda: list(collection.aggregate([{"$match": query()}, {"$limit": 5}, lookup]))),
        (3, lambda: collection.count_documents(query())),
        (2, lambda: collection.distinct("status", query())),
        (10, lambda: collection.update_one(query(), change)),
        (2, lambda: collection.bulk_write([UpdateOne(query(), change) for _ in range(4)])),
        (4, lambda: collection.find_one_and_update(query(), change, sort=sort)),
        (5, lambda: collection.bulk_write([InsertOne(document() | {"_id": -1}), DeleteOne({"_id": -1})])),
    ]
    rng.choices([action for _, action in weighted], [weight for weight, _ in weighted])[0]()


def run(port, operations):
    def connect(name):
        return pymongo.MongoClient("127.0.0.1", port, appname=name)

    clients = [connect(name) for name in APPLICATIONS]
    for name in COLLECTIONS:
        clients[0].shop[name].insert_many([document() | {"_id": index} for index in range(DOCUMENTS)])
        clients[0].shop[name].create_index([("status", 1), ("createdAt", -1)])
        clients[0].shop[name].create_index("sku")
    templates = [template() for _ in range(QUERY_TEMPLATES)]
    for index in range(operations):
        run_one(rng.choice(clients).shop, *rng.choice(templates))
        if index % 200 == 0:
            with connect("cron") as client:
                client.admin.command("ping")


def main():
    mongod, output, operations = sys.argv[1:]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as data:
        options = ["--port", str(port), "--bind_ip", "127.0.0.1", "--nounixsocket", "--dbpath", data]
        options += ["--logpath", output, "--slowms=-1", "--wiredTigerCacheSizeGB", "0.25"]
        with subprocess.Popen([mongod, *options]) as server:
            try:
                run(port, int(operations))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
