"""One tab of a real browser, worked by its mouse and keys: Chromium, and among the slow tests Firefox."""

import base64
import contextlib
import itertools
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from websockets.sync.client import connect

DESKTOP = (900, 560)
PHONE = (390, 700)
# Only a test that fails waits this long.
PATIENCE_SECONDS = 60
SETTLED = "!drawQueued && drawnIndex === state.index && isLoaded(state.index)"
# WebDriver's codes for the keys that type nothing.
KEY_CODES = {"Backspace": 3, "Tab": 4, "Enter": 6, "Shift": 8, "Control": 9, "Escape": 12, "Delete": 23}
KEY_CODES |= {"ArrowLeft": 18, "ArrowUp": 19, "ArrowRight": 20, "ArrowDown": 21}


class Tab:
    """What is the same in both browsers. Points are in the window's pixels, unless they are the frame's."""

    def open(self, folder):
        self.visit((folder / "index.html").as_uri())
        return self.settle()

    def reload(self):
        self.refresh()
        return self.settle()

    def wait(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self.js(f"Boolean({condition})"):
            assert time.monotonic() < deadline, (condition, self.faults)
            time.sleep(0.03)

    def settle(self):
        self.wait(f"document.querySelector('canvas[data-frame]') && {SETTLED}")
        return self

    def of(self, selector, expression):
        """Return an expression of `e` for each element that a selector finds."""
        return self.js(f"[...document.querySelectorAll({json.dumps(selector)})].map((e) => {expression})")

    def text(self, selector):
        return "\n".join(self.of(selector, "e.textContent"))

    def rows(self, table):
        return self.of(f"{table} tbody tr", "[...e.cells].map((cell) => cell.textContent)")

    def middle(self, selector, number=0):
        """Scroll to an element, and return its middle, which nothing may cover."""
        found = self.js(f"""(() => {{
          const e = [...document.querySelectorAll({json.dumps(selector)})].at({number});
          if (!e.matches('.handle')) e.scrollIntoView({{ block: 'nearest' }});
          const {{ x, y, width, height }} = e.getBoundingClientRect(), at = [x + width / 2, y + height / 2];
          return e.contains(document.elementFromPoint(...at)) && at;
        }})()""")
        assert found, f"{selector} cannot be clicked"
        return np.array(found)

    def click(self, selector, number=0):
        self.click_at(self.middle(selector, number))

    def click_at(self, point):
        self.mouse(("move", point), "down", "up")

    def choose(self, selector, value):
        """Set a slider or a list."""
        events = "['input', 'change'].map((name) => e.dispatchEvent(new Event(name)))"
        self.of(selector, f"(e.value = {json.dumps(str(value))}, {events})")

    def go_to(self, number):
        self.choose("#frame", self.js(f"report.frames.findIndex((frame) => frame.number === {number})"))
        self.settle()

    def at(self, x, y):
        """Return where a pixel of the shown frame is."""
        corner = self.js("[canvas.getBoundingClientRect()].flatMap(({ x, y }) => [x, y])")
        return np.add(corner, self.js(f"project(toScreen(frameToView()), {x}, {y})"))

    def draw(self, *points):
        """Draw a line, or a zone, through pixels of the shown frame."""
        self.click("#draw" if len(points) == 2 else "#draw-zone")
        for point in points + points[:1] * (len(points) > 2):
            self.click_at(self.at(*point))
        self.settle()

    def picture(self):
        """From a screenshot, since a page opened from disk may not read its own pictures."""
        return cv2.imdecode(np.frombuffer(self.screenshot(), np.uint8), cv2.IMREAD_COLOR)

    def colours_at(self, *points):
        picture = self.settle().picture()
        return np.array([picture[tuple(self.at(*point).astype(int)[::-1])] for point in points], int)


class Chromium(Tab):
    def __init__(self, program, folder, stack):
        browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=program)
        stack.callback(browser.close)
        self._page, self.faults = browser.new_context(offline=True).new_page(), []
        self._protocol = self._page.context.new_cdp_session(self._page)
        for event in ("pageerror", "dialog"):
            self._page.on(event, lambda fault: self.faults.append(fault))
        self._page.on("request", lambda sent: sent.url.startswith("http") and self.faults.append(sent))
        self.visit, self.js = self._page.goto, self._page.evaluate
        self.refresh, self.back = self._page.reload, self._page.go_back

    def resize(self, width, height):
        self._page.set_viewport_size({"width": width, "height": height})

    def screenshot(self):
        return base64.b64decode(
            self._protocol.send("Page.captureScreenshot", {"optimizeForSpeed": True})["data"]
        )

    def mouse(self, *steps):
        mouse = self._page.mouse
        for step in steps:
            getattr(mouse, step)() if isinstance(step, str) else mouse.move(*map(round, step[1]))

    def touch(self, *points):
        for kind, point in zip(["touchStart", *["touchMove"] * len(points)], points, strict=False):
            finger = dict(zip("xy", map(round, point), strict=True))
            self._protocol.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
        self._protocol.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def press(self, *keys):
        for key in keys:
            self._page.keyboard.press(key)

    def download(self, selector):
        with self._page.expect_download() as started:
            self.click(selector)
        return started.value.path()

    def upload(self, selector, path):
        self._page.set_input_files(selector, path)


class Firefox(Tab):
    """By WebDriver BiDi, which it speaks itself. Playwright asks for commands that the ESR lacks."""

    def __init__(self, program, folder, stack):
        # The panel that opens after a download would keep the focus from the page.
        (folder / "user.js").write_text('user_pref("browser.download.alwaysOpenPanel", false);')
        command = [program, "--headless", "--profile", folder, "--remote-debugging-port", "0"]
        process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        stack.callback(process.terminate)
        address = next(line.split()[-1] for line in process.stderr if "BiDi listening" in line)
        self._socket = stack.enter_context(connect(f"{address}/session", max_size=None, proxy=None))
        self._ids, self.faults, self._downloads = itertools.count(), [], []
        self._send("session.new", capabilities={})
        events = ["log.entryAdded", "browsingContext.userPromptOpened", "browsingContext.downloadEnd"]
        self._send("session.subscribe", events=events)
        saving = {"type": "allowed", "destinationFolder": str(folder)}
        self._send("browser.setDownloadBehavior", downloadBehavior=saving)
        self._tab = {"context": self._send("browsingContext.create", type="tab")["context"]}

    def _send(self, method, **params):
        number = next(self._ids)
        self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (message := self._receive()).get("id") != number:
            pass
        assert message["type"] == "success", message
        return message["result"]

    def _receive(self):
        message = json.loads(self._socket.recv(PATIENCE_SECONDS))
        if message.get("method") == "browsingContext.downloadEnd":
            self._downloads.append(message["params"]["filepath"])
        elif message["type"] == "event" and message["params"].get("level", "error") == "error":
            self.faults.append(message["params"])
        return message

    def _evaluate(self, expression):
        answer = self._send("script.evaluate", expression=expression, target=self._tab, awaitPromise=True)
        assert answer["type"] == "success", answer
        return answer["result"]

    def _act(self, kind, actions, **more):
        source = {"type": kind, "id": f"{kind}{more}", "actions": actions, **more}
        self._send("input.performActions", actions=[source], **self._tab)

    def _point(self, device, steps):
        actions = [
            {"type": f"pointer{step.title()}", "button": 0}
            if isinstance(step, str)
            else {"type": "pointerMove", "x": round(step[1][0]), "y": round(step[1][1])}
            for step in steps
        ]
        self._act("pointer", actions, parameters={"pointerType": device})

    def js(self, expression):
        answer = self._evaluate(
            f"Promise.resolve({expression}).then((value) => JSON.stringify(value ?? null))"
        )
        return json.loads(answer["value"])

    def visit(self, url):
        self._send("browsingContext.navigate", url=url, wait="complete", **self._tab)

    def refresh(self):
        self._send("browsingContext.reload", wait="complete", **self._tab)

    def back(self):
        self._send("browsingContext.traverseHistory", delta=-1, **self._tab)

    def resize(self, width, height):
        self._send("browsingContext.setViewport", viewport={"width": width, "height": height}, **self._tab)

    def screenshot(self):
        return base64.b64decode(self._send("browsingContext.captureScreenshot", **self._tab)["data"])

    def mouse(self, *steps):
        self._point("mouse", steps)

    def touch(self, *points):
        first, *others = (("move", point) for point in points)
        self._point("touch", [first, "down", *others, "up"])

    def press(self, *keys):
        for chord in keys:
            names = chord.split("+") if len(chord) > 1 else [chord]
            codes = [chr(0xE000 + KEY_CODES[name]) if name in KEY_CODES else name for name in names]
            ways = ("keyDown", codes), ("keyUp", codes[::-1])
            self._act("key", [{"type": way, "value": code} for way, order in ways for code in order])

    def download(self, selector):
        self.click(selector)
        while not self._downloads:
            self._receive()
        return Path(self._downloads.pop())

    def upload(self, selector, path):
        node = self._evaluate(f"document.querySelector({json.dumps(selector)})")
        self._send("input.setFiles", element={"sharedId": node["sharedId"]}, files=[str(path)], **self._tab)


# The shell is Chromium without its window, whose upkeep is much of the others' work.
CHROMIUMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
BROWSERS = {
    "chromium": (Chromium, "WAMITRACK_BROWSER", CHROMIUMS),
    "firefox": (Firefox, "WAMITRACK_FIREFOX", ("firefox-esr", "firefox")),
}


@pytest.fixture(scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)])
def browser(request, tmp_path_factory):
    kind, variable, names = BROWSERS[request.param]
    program = os.environ.get(variable) or next(filter(shutil.which, names), None)
    if not program:
        pytest.skip(f"needs {request.param} on the PATH, or in ${variable}")
    with contextlib.ExitStack() as stack:
        yield kind(shutil.which(program) or program, tmp_path_factory.mktemp("browser"), stack)


@pytest.fixture
def page(browser):
    """The tab, with nothing stored by an earlier test in the report that it last showed."""
    browser.resize(*DESKTOP)
    yield browser
    browser.js("[localStorage.clear(), sessionStorage.clear(), !(Storage.prototype.setItem = () => {})]")
    faults, browser.faults = browser.faults, []
    assert not faults
