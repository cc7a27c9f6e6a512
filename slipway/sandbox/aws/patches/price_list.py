"""The price list's GetProducts, for EC2. The prices are made up: $1 an hour for a GPU and 5 cents for a vCPU."""

import json
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from moto.ec2.models.instance_types import INSTANCE_TYPES
from moto.moto_server.werkzeug_app import DomainDispatcherApplication
from werkzeug import Request, Response

from ..patching import Function, replaces


def hourly_usd(instance_type: str) -> float | None:
    if not (facts := INSTANCE_TYPES.get(instance_type)):
        return None
    gpus = sum(gpu["Count"] for gpu in facts.get("GpuInfo", {}).get("Gpus", []))
    return float(gpus + 0.05 * facts["VCpuInfo"]["DefaultVCpus"])


def _products(instance_type: str) -> list[str]:
    if (hourly := hourly_usd(instance_type)) is None:
        return []
    return [_product(instance_type, "CapacityBlock", 0), _product(instance_type, "OnDemand", hourly)]


def _product(instance_type: str, market: str, hourly: float) -> str:
    dimension = {"unit": "Hrs", "pricePerUnit": {"USD": f"{hourly:.10f}"}}
    return json.dumps(
        {
            "product": {"attributes": {"instanceType": instance_type, "marketoption": market}},
            "terms": {"OnDemand": {"SKU.TERM": {"priceDimensions": {"SKU.TERM.RATE": dimension}}}},
        }
    )


def _serve(original: Function, self: object, environ: WSGIEnvironment, start_response: StartResponse) -> Any:
    if environ.get("HTTP_X_AMZ_TARGET") != "AWSPriceListService.GetProducts":
        return original(self, environ, start_response)
    terms = {term["Field"]: term["Value"] for term in json.loads(Request(environ).data)["Filters"]}
    reply = {"FormatVersion": "aws_v1", "PriceList": _products(terms["instanceType"])}
    return Response(json.dumps(reply), content_type="application/x-amz-json-1.1")(environ, start_response)


def apply() -> None:
    replaces(DomainDispatcherApplication, "__call__")(_serve)
