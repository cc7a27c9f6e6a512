"""Buckets that read back as they were written. Without this, the provider plans an update for ever."""

from typing import Any
from xml.etree import ElementTree

from moto.s3.responses import S3Response

from ..patching import Function, replaces


def _put_bucket(original: Function, self: S3Response, request: Any, bucket_name: str, querystring: Any) -> Any:
    reply = original(self, request, bucket_name, querystring)
    if self.body and not querystring:  # This is CreateBucket, whose tags moto drops.
        found = ElementTree.fromstring(self.body).iterfind("{*}Tags/{*}Tag")
        tags = {tag.findtext("{*}Key", ""): tag.findtext("{*}Value", "") for tag in found}
        self.backend.put_bucket_tagging(bucket_name, tags)
    return reply


def _get_bucket_lifecycle(original: Function, self: S3Response) -> Any:
    status, headers, body = original(self)
    return status, {**headers, "x-amz-transition-default-minimum-object-size": "all_storage_classes_128K"}, body


def apply() -> None:
    replaces(S3Response, "_bucket_response_put")(_put_bucket)
    replaces(S3Response, "get_bucket_lifecycle")(_get_bucket_lifecycle)
