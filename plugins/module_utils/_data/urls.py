# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private: separates what a URL points at from the credentials in it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from urllib.parse import unquote, urlsplit

from .._core.errors import InputError
from .._programs.common.masking import SHORTEST_SECRET

KINDS = {"http": "http", "https": "http", "s3": "s3", "gs": "gs"}
#: A field that shows a URL to be signed, and the fields that signing then adds. Others, such as x-oss-process or
#: versionId, can select other data.
Scheme = tuple[str, str]
#: S3, Google Cloud Storage, CloudFront and Azure. The keys in receipts of 1.0 come from this alone: never change it.
FIRST_SCHEMES: tuple[Scheme, ...] = (
    (
        r"(x-amz-|x-goog-)?signature|sig",
        r"x-(amz|goog)-.*|expires|awsaccesskeyid|googleaccessid|key-pair-id|policy"
        r"|s[etpvr]|sip|spr|srt|ss|sk(oid|tid|[tesv])",
    ),
)
_VENDOR = r"x-(oss|tos|obs|kss|cos|bce)-"
SCHEMES: tuple[Scheme, ...] = (
    *FIRST_SCHEMES,
    # Azure's stored policies and delegation, and the token that GitHub adds to them.
    ("sig", r"si|sdd|ses|scid|s(a|u|du)oid|skdutid|jwt"),
    # Alibaba, Huawei and Kingsoft in the older style, and Google's CDN.
    ("signature", rf"(oss|kss)?accesskeyid|({_VENDOR})?security-token|keyname|urlprefix"),
    # Alibaba, Volcengine and others in the newer style.
    (
        f"{_VENDOR}signature",
        rf"{_VENDOR}(algorithm|credential|date|expires|signature-version|signedheaders|additional-headers"
        r"|access-key-id|security-token)|security-token",
    ),
    (
        "q-signature",
        r"q-(sign-algorithm|ak|sign-time|key-time|header-list|url-param-list)|x-cos-security-token",
    ),  # Tencent
    ("temp_url_sig", r"temp_url_(expires|prefix|ip_range)"),  # OpenStack Swift
    ("authorization", r"x-bce-security-token"),  # Baidu and Backblaze
)
_LONG_VALUE = 16


def kind_of(url: str, option: str) -> str:
    """Also validates. No message quotes the URL."""
    try:
        parts = urlsplit(url)
        valid = bool(parts.hostname) and parts.port != 0 and url.isprintable()
    except ValueError:
        raise InputError(
            f"{option} is not a valid URL. Check its host and port, and percent-encode any password."
        ) from None
    if parts.scheme not in KINDS:
        raise InputError(
            f"{option} must start with http://, https://, gs://, s3:// or hf://. For a local path, use src."
        )
    if not valid:
        raise InputError(f"{option} needs a host or bucket, and cannot hold a line break.")
    if KINDS[parts.scheme] != "http" and not re.fullmatch(r"[\w.-]+", parts.netloc):
        raise InputError(f"{option} must name only a bucket after ://. Use secret for keys, and endpoint for a server.")
    return KINDS[parts.scheme]


def public(url: str) -> str:
    """The URL without user, password and query: fit for output and annotations."""
    parts = urlsplit(url)
    if KINDS[parts.scheme] != "http":  # In an object's name, ? and # are ordinary characters.
        return f"{parts.scheme}://{url.partition('://')[2]}"
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{parts.path}"


def identity(url: str, schemes: tuple[Scheme, ...] = SCHEMES) -> str:
    """The same for a URL that was only signed again."""
    parts = urlsplit(url)
    fields = [field for field in parts.query.split("&") if field and KINDS[parts.scheme] == "http"]
    names = [field.partition("=")[0] for field in fields]
    used = [f"{mark}|{added}" for mark, added in schemes if any(re.fullmatch(mark, name, re.I) for name in names)]
    kept = [
        field for field, name in zip(fields, names, strict=True) if not any(re.fullmatch(u, name, re.I) for u in used)
    ]
    return "?".join([public(url), *kept])


def file_name(url: str) -> str:
    """The last part of the path; empty after a slash."""
    path = public(url).partition("://")[2].partition("/")[2]
    return posixpath.basename(unquote(path) if KINDS[urlsplit(url).scheme] == "http" else path)


def credentials_in(url: str) -> Iterator[str]:
    """Works on text that is no valid URL too, since validation errors can echo the arguments."""
    address, _mark, query = url.strip().partition("?")
    user = re.search(r"://(.*)@", address)
    # In hf://gpt2@main, what stands before the @ is a repository.
    if user and (":" in user[1] or ("/" not in user[1] and not address.lower().startswith("hf://"))):
        yield f"{user[1]}@"
    if (len(query) >= SHORTEST_SECRET and "=" in query) or len(query) >= _LONG_VALUE:
        yield query
