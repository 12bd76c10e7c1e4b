"""Opens the store behind a URL, and turns its failures into clear errors.

No message quotes the store or its client, since theirs may hold a key or a signed header.
"""

import contextlib
import dataclasses
import os
import re
from collections.abc import Iterator
from typing import Any

from skerry._core import Error

_ANSWER_SECONDS = 20  # For the first request, with its retries
_S3 = ("s3", "s3a")
_CREDENTIALS = "the credentials, in the environment or in their usual file"


@dataclasses.dataclass(frozen=True)
class Store:
    url: str
    files: Any  # An fsspec file system
    path: str
    bucket: str | None  # None in a store that has real folders
    renames: bool  # If not, a write is assumed to be atomic, as in an object store


@contextlib.contextmanager
def opened(url: str, verb: str) -> Iterator[Store]:
    """A store whose bucket exists. What fails within is an `Error`: "cannot VERB 'URL': ..."."""
    try:
        store = _store(url)
        _require_bucket(store, verb)
        yield store
    except Error:
        raise
    except Exception as error:
        raise Error(f"cannot {verb} '{url}': {_cause(error, url)}") from None


def _store(url: str) -> Store:
    scheme = url.partition("://")[0]
    try:
        import fsspec

        fsspec.get_filesystem_class(scheme)
    except ValueError:
        raise Error(f"'{url}' is no URL that fsspec knows; one starts as s3:// does") from None
    except ImportError as error:
        advice = f"pip install 'skerry[{'s3' if scheme in _S3 else 'buckets'}]'"
        if scheme not in _S3 and error.name != "fsspec":  # Then fsspec's own table names it
            missing = getattr(error.__cause__, "name", None) or error.name
            advice = f"{error} (pip install {missing})"
        raise Error(f"'{url}' needs a package that is missing: {advice}") from None

    options: dict[str, Any] = {"skip_instance_cache": True}
    if scheme in _S3:
        retries = {"retries": {"mode": "standard"}}  # The default takes 15 s over a closed port
        own = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
        options |= {"config_kwargs": retries | own, "use_listings_cache": False}
    is_chain = re.search(r"::\w+://", url)  # Any other "::" is part of a name
    files, path = fsspec.url_to_fs(url if is_chain else url.replace("::", "__"), **options)
    path = (path if is_chain else files._strip_protocol(url)).rstrip("/")
    bucket = path.partition("/")[0] if hasattr(files, "split_path") else None
    if bucket == "":
        raise Error(f"'{url}' names no bucket; write {scheme}://BUCKET/PATH")
    renames = bucket is None and type(files).mv is not fsspec.AbstractFileSystem.mv
    return Store(url, files, path, bucket, renames)


def _require_bucket(store: Store, verb: str) -> None:
    """Raises if the bucket is missing. Some servers would create it at the first write."""
    try:
        if hasattr(store.files, "call_s3"):
            # With the prefix, since a key may be allowed to list no more than that.
            request = {"Bucket": store.bucket, "Prefix": store.path.partition("/")[2], "MaxKeys": 1}
            store.files.call_s3("list_objects_v2", **request, timeout=_ANSWER_SECONDS)
        elif store.bucket:
            store.files.info(store.bucket)
    except PermissionError:
        if verb != "read":  # A key that may not list may still read
            raise
    except FileNotFoundError:
        raise Error(
            f"cannot {verb} '{store.url}': there is no bucket '{store.bucket}'; "
            "check the name and the endpoint, or create it"
        ) from None


def _cause(error: BaseException, url: str) -> str:
    kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
    if url.startswith("http") and error.__cause__:  # fsspec calls each failure a missing file
        return _cause(error.__cause__, "")
    if "Credential" in kinds:
        names = " (AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or ~/.aws)" * url.startswith(_S3)
        return f"no usable credentials were found; give {_CREDENTIALS}{names}"
    if isinstance(error, PermissionError):
        return f"access was refused; check its permissions, and {_CREDENTIALS}"
    if isinstance(error, FileNotFoundError):
        return "there is no such file or folder; check the URL"
    if re.search("Connect|Timeout|gaierror", kinds):
        name = " (AWS_ENDPOINT_URL)" * url.startswith(_S3)
        kind = type(error).__name__
        return f"the server cannot be reached ({kind}); check the network and the endpoint{name}"
    if isinstance(error, NotImplementedError):
        return "this kind of store cannot do that; give another URL"
    response = getattr(error.__cause__ or error, "response", None)
    if isinstance(response, dict):
        code = str(response.get("Error", {}).get("Code"))
        if re.fullmatch(r"[A-Za-z]+|\d{3}", code):
            return f"the server answered {code}; check the URL, the region and {_CREDENTIALS}"
    if isinstance(status := getattr(error, "status", None), int):
        return f"the server answered {status}; check the URL"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno)
    return f"its client failed with {type(error).__name__}; check the URL and the store's settings"
