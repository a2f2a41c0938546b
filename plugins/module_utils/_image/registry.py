# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Looking up, tagging and copying images through the registry API, with no container engine."""

from __future__ import annotations

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http.client import HTTPException
from urllib.parse import urlencode

from .._core.errors import KubetrainError
from .names import DIGEST, ImageName
from .session import MAX_ANSWER_BYTES, Access, RegistryDenied, RegistrySession, Response

_MANIFEST_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)
_ACCEPT = {"Accept": ", ".join(_MANIFEST_TYPES)}


@dataclass(frozen=True)
class Manifest:
    media_type: str
    content: bytes
    images: tuple[str, ...]  # of an index, one for each platform
    blobs: tuple[str, ...]

    @property
    def digest(self) -> str:
        return f"sha256:{hashlib.sha256(self.content).hexdigest()}"


class Repository:
    def __init__(
        self,
        name: ImageName,
        access: Access,
        may_be_new: bool = False,
        session_type: type[RegistrySession] = RegistrySession,
    ) -> None:
        self.name = name
        #: Docker Hub and Quay deny even its owner a repository that does not exist yet. So a denied look-up finds
        #: nothing, and a login that truly lacks rights is refused when it comes to push.
        self.may_be_new = may_be_new
        self.was_denied = False
        self._session = session_type(name, access)

    def digest_of(self, version: str) -> str | None:
        # HEAD, because Docker Hub counts each GET as a pull.
        response = self._look_up(f"manifests/{version}")
        if response is None:
            return None
        digest = response.headers.get("Docker-Content-Digest", "")
        return digest if DIGEST.fullmatch(digest) else self.manifest(version).digest

    def _look_up(self, path: str) -> Response | None:
        try:
            response = self._session.request("HEAD", path, (200, 404), _ACCEPT)
        except RegistryDenied:
            if not self.may_be_new:
                raise
            self.was_denied = True
            return None
        self.may_be_new = self.may_be_new and response.status == 404
        return response if response.status == 200 else None

    def platform_of(self, digest: str) -> str | None:
        """Such as linux/amd64; None for an image that does not say."""
        document = json.loads(self.manifest(digest).content)
        try:
            if "config" in document:
                config = self._session.request("GET", f"blobs/{document['config']['digest']}", (200,))
                described = [json.loads(config.read(MAX_ANSWER_BYTES))]
            else:  # Docker lists a build's attestations beside its image, as of an unknown platform.
                described = [image["platform"] for image in document["manifests"]]
            return next((f"{each['os']}/{each['architecture']}" for each in described if each["os"] != "unknown"), None)
        except (OSError, HTTPException) as error:
            raise self._session.unreachable(error) from None
        except (ValueError, KeyError, TypeError):
            return None

    def manifest(self, version: str) -> Manifest:
        response = self._session.request("GET", f"manifests/{version}", (200,), _ACCEPT)
        try:
            content = response.read(MAX_ANSWER_BYTES)
        except (OSError, HTTPException) as error:
            raise self._session.unreachable(error) from None
        try:
            document = json.loads(content)
            images = [image["digest"] for image in document.get("manifests", ())]
            parts = [] if images else [document["config"], *document["layers"]]
            blobs = [part["digest"] for part in parts if not part.get("urls")]
            if not all(map(DIGEST.fullmatch, images + blobs)):
                raise ValueError
        except (ValueError, KeyError, TypeError, AttributeError):
            raise KubetrainError(
                f"{self.name.registry} answered for {self.name.path} with something other than an OCI or "
                "Docker schema 2 manifest. Check that it is a container registry."
            ) from None
        manifest = Manifest(response.headers.get_content_type(), content, tuple(images), tuple(blobs))
        if DIGEST.fullmatch(version) and manifest.digest != version:
            raise KubetrainError(f"The manifest of {self.name.repository}@{version} arrived damaged. Run again.")
        return manifest

    def check_push_access(self) -> None:
        """Learn of a login that may only pull before the build, not after it."""
        upload = self._session.request("POST", "blobs/uploads/", (202,), body=b"")
        with suppress(KubetrainError):  # Not every registry can cancel an upload; they all expire it.
            self._session.request("DELETE", upload.headers.get("Location", ""), (204,))

    def put_manifest(self, manifest: Manifest, version: str) -> None:
        headers = {"Content-Type": manifest.media_type}
        self._session.request("PUT", f"manifests/{version}", (200, 201), headers, manifest.content)

    def copy_from(self, source: Repository, digest: str, progress: Callable[[str], None]) -> None:
        """The manifest goes last and byte for byte, so the copy appears whole and keeps its digest."""
        manifest = source.manifest(digest)
        for image in manifest.images:
            self.copy_from(source, image, progress)
        for blob in manifest.blobs:
            if self._look_up(f"blobs/{blob}") is None:
                progress(f"Copying {blob[:19]} to {self.name.repository}")
                self._copy_blob(source, blob)
        self.put_manifest(manifest, digest)

    def _copy_blob(self, source: Repository, digest: str) -> None:
        same_registry = source.name.registry == self.name.registry
        mount = "?" + urlencode({"mount": digest, "from": source.name.path}) if same_registry else ""
        upload = self._session.request("POST", f"blobs/uploads/{mount}", (201, 202), body=b"")
        if upload.status == 201:
            return
        location = upload.headers.get("Location", "")
        location += ("&" if "?" in location else "?") + urlencode({"digest": digest})
        # Through a file, because an expired token or a busy registry means sending it again.
        with tempfile.TemporaryFile() as blob:
            download = source._session.request("GET", f"blobs/{digest}", (200,))
            try:
                shutil.copyfileobj(download, blob)
            except (OSError, HTTPException) as error:
                raise KubetrainError(f"Reading {digest} from {source.name.repository} failed: {error}.") from None
            headers = {"Content-Type": "application/octet-stream", "Content-Length": str(blob.tell())}
            self._session.request("PUT", location, (201,), headers, blob)
