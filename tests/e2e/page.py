"""The dashboard as its readers meet it: through its API, and in Chromium."""
import base64
import contextlib
import json
import os
import re
import shutil
import urllib.parse
from unittest import mock

from running import wait_for
from watched import get

# Each text that is shown, with its size and its contrast as WCAG defines it. A canvas turns any colour into bytes.
TEXTS = """
    const pixel = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const luminance = (colours) => {
      for (const colour of colours) { pixel.fillStyle = colour; pixel.fillRect(0, 0, 1, 1); }
      const [r, g, b] = [...pixel.getImageData(0, 0, 1, 1).data].map((byte) => byte / 255)
        .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4));
      return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    return [...document.querySelectorAll("body *")]
      .filter((e) => e.checkVisibility() && [...e.childNodes].some((node) => node instanceof Text && node.data.trim()))
      .map((e) => {
        const layers = [];
        for (let each = e; each; each = each.parentElement) layers.unshift(getComputedStyle(each).backgroundColor);
        const { color, fontSize } = getComputedStyle(e);
        const [back, front] = [luminance(layers), luminance([...layers, color])];
        return { text: e.textContent, color, size: parseFloat(fontSize), right: e.getBoundingClientRect().right,
                 contrast: Math.max(back, front) / Math.min(back, front) };
      });
"""


def dashboard(options="", port=0):
    return f"<source>\n@type dashboard\nport {port}\n{options}\n</source>\n"


def address_of(node):
    """That of the config that runs now."""
    return re.findall(r"the dashboard is at (http://127\.0\.0\.1:\d+/)", node.daemon.log())[-1]


def as_user(credentials):
    return {"Authorization": "Basic " + base64.b64encode(credentials.encode()).decode()}


def ask(node, route, headers=None, **parameters):
    """The status of the API's answer, and its text."""
    return get(f"{address_of(node)}api/{route}?{urllib.parse.urlencode(parameters)}", headers)


def api(node, route, until=lambda answer: answer, **parameters):
    """The first true value of `until` for the API's answer."""
    answers = []

    def check():
        status, text = ask(node, route, **parameters)
        assert status == 200, text
        answers[:] = [text]
        return until(json.loads(text))
    return wait_for(check, lambda: f"{answers}\n{node.daemon.log()}")


@contextlib.contextmanager
def chromium(folder):
    # Only the tests of services have it installed.
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
                 "disable-component-update", "disable-sync", "disable-dev-shm-usage", "no-proxy-server",
                 "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", f"user-data-dir={folder}"):
        options.add_argument("--" + flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with (mock.patch.dict(os.environ, no_proxy="localhost,127.0.0.1"),
          webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver):
        # The page gives a daemon only a few seconds to answer, which is too few on a loaded machine.
        driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument",
                               {"source": "AbortSignal.timeout = () => new AbortController().signal"})
        yield driver


class Page:
    def __init__(self, driver):
        self.driver = driver
        self.emulate()

    def emulate(self, width=1200, scheme="light", zone="Asia/Kolkata"):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                    {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False})
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                    {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
        self.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": zone})

    def open(self, address):
        """As in a new tab."""
        self.driver.get("about:blank")
        self.driver.get_log("browser")
        self.driver.get(address)
        self.until(lambda: self.all("main .card"))

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def all(self, selector, member="textContent"):
        """One member of every element that matches."""
        return self.run(f"return [...document.querySelectorAll(arguments[0])].map(e => e.{member})", selector)

    def text(self, selector):
        return " ".join(self.all(selector))

    def press(self, selector, keys="\n"):
        """Types into the first element that matches. A click could miss, as the page moves with each refresh."""
        self.until(lambda: self.run("const e = document.querySelector(arguments[0]); e?.focus(); return Boolean(e)",
                                    selector))
        self.driver.switch_to.active_element.send_keys(keys)

    def until(self, condition):
        return wait_for(condition, lambda: f"{self.all('body', 'innerText')[0]}\n{self.driver.get_log('browser')}")

    def shows(self, selector, text):
        self.until(lambda: text in self.text(selector))

    def texts(self):
        return self.run(TEXTS)

    def chart(self):
        """What Chart.js has drawn: the scale, each line's delays by its label, and the number of restarts."""
        return self.until(lambda: self.run("""
            const chart = Chart.getChart(document.querySelector("canvas"));
            if (!chart) return null;
            const { type, stacked } = chart.options.scales.y;
            const lines = chart.data.datasets.map(({ label, data }) => [label, data.map(({ ms }) => ms ?? 0)]);
            return { type, stacked: Boolean(stacked), top: chart.scales.y.max, lines: Object.fromEntries(lines),
                     restarts: chart.plot.restarts.length };
        """))

    def save_picture(self, path):
        height = self.run("return document.documentElement.scrollHeight")
        clip = {"x": 0, "y": 0, "width": self.run("return innerWidth"), "height": height, "scale": 1}
        picture = self.driver.execute_cdp_cmd("Page.captureScreenshot", {"captureBeyondViewport": True, "clip": clip})
        path.write_bytes(base64.b64decode(picture["data"]))
