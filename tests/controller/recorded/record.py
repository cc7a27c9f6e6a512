"""Records the ledger that a release's own controller writes in its simulation, as DynamoDB returns it.

In a checkout of the release, run `PYTHONPATH=. python PATH/record.py > ledger-format-N.json`. Users' tables hold such
rows, so add a recording for each new format, and never edit one.
"""

import base64
import importlib
import json
import sys
from types import SimpleNamespace

import boto3
import moto

from tests.controller.sim.simulation import Simulation, asking, config

WRITES = ("save", "close", "forget", "save_queue", "save_github_full_at")


def the_releases_ledger():
    try:
        return importlib.import_module("slipway.controller.ledger")
    except ModuleNotFoundError:
        return importlib.import_module("slipway.controller.services.ledger")


def copy_writes(simulated, real):
    def to_both(first, second):
        return lambda *arguments: (first(*arguments), second(*arguments))

    for name in (name for name in WRITES if hasattr(real, name)):
        setattr(simulated, name, to_both(getattr(simulated, name), getattr(real, name)))


def work(simulation):
    """One job has ended, one is running, one waits for room, and one is refused beside a job that is still running."""
    simulation.job(asking(leg="ended"), seconds=300)
    simulation.run_for(3600)
    running = simulation.job(asking("efa", 3, leg="running"), seconds=1500)
    simulation.run_for(600)
    simulation.job(asking("efa", 2, leg="waiting"))
    simulation.github.queue(running.run, asking(minutes=9999, leg="refused"), doomed=True)
    simulation.run_for(120)


def main():
    ledger, database = the_releases_ledger(), boto3.client("dynamodb", "us-west-2")
    database.create_table(
        TableName="ledger",
        KeySchema=[{"AttributeName": "kind", "KeyType": "HASH"}, {"AttributeName": "id", "KeyType": "RANGE"}],
        AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in ("kind", "id")],
        BillingMode="PAY_PER_REQUEST",
    )
    simulation = Simulation(config(budget=500))
    database.put_item(TableName="ledger", Item=ledger.config_item(simulation.config))
    copy_writes(simulation.ledger, ledger.Ledger(lambda service: database, SimpleNamespace(table="ledger")))
    work(simulation)
    rows = database.scan(TableName="ledger")["Items"]
    json.dump(rows, sys.stdout, indent=1, sort_keys=True, default=lambda data: base64.b64encode(data).decode())
    print()


if __name__ == "__main__":
    with moto.mock_aws():
        main()
