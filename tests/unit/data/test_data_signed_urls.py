"""A URL that was only signed again is the same source, and one that an earlier release loaded stays loaded."""

import json
import subprocess
import sys

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._data.sources import match_receipt
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.receipt import SourceRecord

URL = "https://data.invalid/sets/pets.tar"
SIGNED = {
    "S3": "X-Amz-Algorithm X-Amz-Credential X-Amz-Date X-Amz-Expires X-Amz-Security-Token X-Amz-Signature",
    "Google": "X-Goog-Credential X-Goog-Date X-Goog-Signature",
    "Google's CDN": "URLPrefix Expires KeyName Signature",
    "Azure": "sv se sr si sdd skoid saoid scid sig",
    "Alibaba": "x-oss-signature-version x-oss-credential x-oss-date x-oss-expires x-oss-security-token x-oss-signature",
    "Alibaba, older": "OSSAccessKeyId Expires security-token Signature",
    "Huawei": "AccessKeyId Expires x-obs-security-token Signature",
    "Tencent": "q-sign-algorithm q-ak q-sign-time q-key-time q-header-list q-url-param-list q-signature",
    "Volcengine": "X-Tos-Algorithm X-Tos-Credential X-Tos-Date X-Tos-Expires X-Tos-SignedHeaders X-Tos-Signature",
    "Baidu": "authorization x-bce-security-token",
    "Swift": "temp_url_sig temp_url_expires",
}
_ORDERS_OF_A_RELEASE = """
import json, sys
from ansible_collections.kubetrain.core.plugins.module_utils._data.sources import SOURCE_OPTIONS, parse_sources
defaults = {key: spec.get("default") for key, spec in SOURCE_OPTIONS.items()}
orders = [parse_sources([defaults | source])[0].order for source in json.load(sys.stdin)]
print(json.dumps([(order.key, order.address) for order in orders]))
"""


def signed(store, time, selecting="versionId=1"):
    return {"url": f"{URL}?{selecting}&" + "&".join(f"{name}={time}" for name in SIGNED[store].split())}


@pytest.mark.parametrize("store", SIGNED)
def test_signing_again_is_no_change_but_selecting_other_data_is(parse, store):
    others = [signed(store, 1, selecting) for selecting in ("versionId=2", "versionId=1&x-oss-process=image/resize")]
    first, again, *others = (
        match_receipt(parse(s), [])[0].order for s in (signed(store, 1), signed(store, 2), *others)
    )

    assert (first.key, first.address) == (again.key, again.address)
    assert len({first.key, *(other.key for other in others)}) == 3


def test_a_field_of_a_signature_counts_in_a_url_that_is_not_signed(parse):
    assert len({match_receipt(parse({"url": f"{URL}?si={n}&Expires=1"}), [])[0].order.key for n in "12"}) == 2


def test_whatever_an_earlier_release_loaded_is_still_matched(parse, release, tmp_path):
    extras = ({}, {"extract": True}, {"checksum": "ab" * 32, "dest": "a/"})
    given = [signed(store, 1) | extra for store in SIGNED for extra in extras]
    given += [{"url": "s3://b/k?sig=1", "endpoint": "http://s3.invalid/"}, {"content": "x", "dest": "f"}]
    command = [sys.executable, "-c", _ORDERS_OF_A_RELEASE]
    stored = subprocess.check_output(command, input=json.dumps(given).encode(), env=release.environment, cwd=tmp_path)

    for source, (key, address) in zip(given, json.loads(stored), strict=True):
        order = match_receipt(parse(source), [SourceRecord(key, "", "", "", "", 1, 1, address=address)])[0].order
        assert (order.key, order.address) == (key, address), source
