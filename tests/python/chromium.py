"""Drives headless Chromium through a pipe. It reaches only local files and 127.0.0.1."""

import base64
import json
import os
import select
import shutil
import subprocess
import time

PROGRAM = shutil.which("chromium")
FLAGS = (
    "--headless",
    # The sandbox cannot start as root or in most containers, and the pages are our own.
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-pipe",
)
PATIENCE = 90


class Chromium:
    """One tab. `problems` has its console messages and exceptions, `requests` what it loaded."""

    def __init__(self, profile):
        # Chromium reads commands from descriptor 3 and answers on 4.
        rewire = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
        words = ["sh", "-c", rewire, "sh", PROGRAM, *FLAGS, f"--user-data-dir={profile}"]
        self._process = subprocess.Popen(
            [*words, "about:blank"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        self._unread = b""
        self._session = {}
        self._calls = 0
        self._loads = 0
        self.problems = []
        self.requests = []
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self._call(f"{domain}.enable")

    def close(self):
        self._process.stdin.close()
        try:
            self._process.wait(PATIENCE)
        finally:
            self._process.kill()

    def open(self, path, width=1280, scheme="light"):
        # Leaves the last page first, or the same file would count as a reload of it.
        self._navigate("about:blank")
        self.problems.clear()
        self.requests.clear()
        window = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self._call("Emulation.setDeviceMetricsOverride", **window)
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self._call("Emulation.setEmulatedMedia", features=[feature])
        self._navigate(path if isinstance(path, str) else path.resolve().as_uri())

    def wait_for_load(self):
        """Waits for a load that has not been waited for yet."""
        deadline = time.monotonic() + PATIENCE
        while self._loads == 0:
            self._receive(deadline)
        self._loads -= 1

    def evaluate(self, script):
        answer = self._call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.evaluate(f"[...{self._all(selector)}].map((node) => node.textContent)")

    def rows(self, selector):
        cells = "[...row.cells].map((cell) => cell.textContent)"
        return self.evaluate(f"[...{self._all(selector + ' tr')}].map((row) => {cells})")

    def point_at(self, selector, across=0.5, down=0.5):
        x, y = self.evaluate(f"""{{
            const node = {self._all(selector)}[0];
            node.scrollIntoView({{block: "center"}});
            const box = node.getBoundingClientRect();
            [box.left + {across} * box.width, box.top + {down} * box.height];
        }}""")
        self._call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        return {"x": x, "y": y}

    def click(self, selector, across=0.5, down=0.5):
        place = self.point_at(selector, across, down)
        for kind in ("mousePressed", "mouseReleased"):
            self._call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def type(self, text):
        self._call("Input.insertText", text=text)

    def screenshot(self, path):
        size = self._call("Page.getLayoutMetrics")["cssContentSize"]
        shot = self._call(
            "Page.captureScreenshot", captureBeyondViewport=True, clip={**size, "scale": 1}
        )
        path.write_bytes(base64.b64decode(shot["data"]))

    @staticmethod
    def _all(selector):
        return f"document.querySelectorAll({json.dumps(selector)})"

    def _navigate(self, url):
        self._loads = 0
        self._call("Page.navigate", url=url)
        self.wait_for_load()

    def _call(self, method, **params):
        self._calls += 1
        request = {"id": self._calls, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        deadline = time.monotonic() + PATIENCE
        while (message := self._receive(deadline)).get("id") != self._calls:
            pass
        assert "error" not in message, message
        return message["result"]

    def _receive(self, deadline):
        answers = self._process.stdout
        while b"\0" not in self._unread:
            ready, _, _ = select.select([answers], [], [], max(0, deadline - time.monotonic()))
            more = os.read(answers.fileno(), 1 << 20) if ready else b""
            assert more, "Chromium has ended or does not answer"
            self._unread += more
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        event = message.get("method")
        if event in ("Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown"):
            self.problems.append(message["params"])
        elif event == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        elif event == "Page.loadEventFired":
            self._loads += 1
        return message
