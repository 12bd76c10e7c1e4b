"""Keeps credentials out of what is stored and shown."""

import os
import re

from skerry._errors import UsageError

_URL = re.compile(r"[A-Za-z][\w+.:-]{0,60}://[^\s'\"]*")
_SECRET_NAME = re.compile("SECRET|TOKEN|PASSW|CREDENTIAL|KEY|CONNECTION_STRING", re.IGNORECASE)
_SHORTEST_SECRET = 6  # Shorter values are switches, and would match all over a log


def is_url(text: str) -> bool:
    return _URL.match(text) is not None


def redact(text: str) -> str:
    """Hides the keys and passwords of this environment, and those in any URL."""
    values = (value for name, value in os.environ.items() if _SECRET_NAME.search(name))
    for value in sorted(values, key=len, reverse=True):
        if len(value) >= _SHORTEST_SECRET and not os.path.exists(value):
            text = text.replace(value, "***")
    return _URL.sub(lambda url: _bare(url[0]), text)


def refuse_credentials(text: str) -> None:
    if (url := _URL.search(text)) and (bare := _bare(text[url.start() :])) != text[url.start() :]:
        raise UsageError(
            f"'{bare}' holds a password or a signature, which would go on record; give the plain "
            "URL, and the credentials in the environment or in their usual file"
        )


def _bare(url: str) -> str:
    # A key may hold a slash, but then what follows the colon is no port.
    url = re.sub(r"://(?!\[)[^/:]*:(?!\d*(?:/|$)).*@|://[^/:]*:[^/]*@", "://***@", url)
    url = re.sub(r"(?i)(https?)://[^/]*@", r"\1://***@", url)
    return re.sub(r"\?.*=.*", "?***", url)
