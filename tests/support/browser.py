"""Opens a page in a real browser, and finds what does not fit or load."""

import itertools
import json
import shutil
import socket
import subprocess

import pytest

needs_browser = pytest.mark.skipif(
    not shutil.which("chromium"), reason="needs Debian's package chromium"
)

WIDTHS = [360, 1280]

# Folded parts count too.
OVERFLOW = """document.querySelectorAll('details').forEach(part => part.open = true);
    document.documentElement.scrollWidth - document.documentElement.clientWidth"""


# A drawing may scroll within its card, but no table may, and no cell may run into the next.
CUT_TABLES = """[...document.querySelectorAll('.card:has(table), th, td')]
    .filter(part => part.scrollWidth > part.clientWidth + 1)
    .map(part => part.innerText.slice(0, 40))"""


class Browser:
    """Chromium, over the pipe of its DevTools protocol. It can resolve no host."""

    def __init__(self, profile):
        self._pipe, theirs = socket.socketpair()
        self._pipe.settimeout(300)
        flags = ["--headless", "--remote-debugging-pipe", f"--user-data-dir={profile}"]
        flags += ["--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-proxy-server"]
        flags += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        # It reads descriptor 3 and writes 4.
        command = ["sh", "-c", 'exec chromium "$@" 3<&0 4<&0 </dev/null', "sh", *flags]
        with theirs:
            self._process = subprocess.Popen(command, stdin=theirs, stderr=subprocess.DEVNULL)
        self._received, self._events, self._ids, self._session = b"", [], itertools.count(1), {}
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **tab, flatten=True)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.call(f"{domain}.enable")

    def _read_until(self, is_awaited):
        while not (found := [*filter(is_awaited, self._events)]):
            piece = self._pipe.recv(1 << 20)
            assert piece, "Chromium has ended"
            *whole, self._received = (self._received + piece).split(b"\0")
            self._events += map(json.loads, whole)
        return found[0]

    def call(self, method, **params):
        message = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._pipe.sendall(json.dumps(message).encode() + b"\0")
        answer = self._read_until(lambda event: event.get("id") == message["id"])
        assert "result" in answer, answer
        return answer["result"]

    def faults(self, page, width):
        """Opens the page, and gives what is wrong with it."""
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **screen)
        self._events.clear()
        self.call("Page.navigate", url=page.as_uri())
        self._read_until(lambda event: event.get("method") == "Page.loadEventFired")
        overflow = self.call("Runtime.evaluate", expression=OVERFLOW)["result"]["value"]
        found = [f"overflow: {overflow} px"] if overflow > 0 else []
        cut = self.call("Runtime.evaluate", expression=CUT_TABLES, returnByValue=True)
        found += [f"cut off: {text}" for text in cut["result"]["value"]]
        for event in self._events:
            method, about = event.get("method"), event.get("params")
            if method == "Network.requestWillBeSent" and about["request"]["url"] != page.as_uri():
                found.append(f"request: {about['request']['url']}")
            elif method == "Runtime.exceptionThrown":
                found.append(f"script: {about['exceptionDetails']['text']}")
            elif method == "Log.entryAdded":  # Such as what the page's own policy has blocked
                found.append(f"log: {about['entry']['text']}")
        return found

    def close(self):
        self._pipe.close()  # At which it leaves
        try:
            self._process.wait(60)
        finally:
            self._process.kill()
