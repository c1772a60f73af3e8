"""Starts a stock Firefox and drives it as a user does. Playwright needs a build of its own, so this uses Selenium."""

import base64
import io
import shutil
from pathlib import Path

import numpy as np
from PIL import Image
from selenium import webdriver
from selenium.common import ElementClickInterceptedException, StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

PATIENCE = 120  # seconds; the first audit compiles its scan
TAP = Path(__file__).with_name("tap.js").read_text(encoding="utf-8")
QUIET = {
    "network.dns.disabled": True,  # so whatever the rest miss, Firefox can reach no host by its name
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "toolkit.telemetry.unified": False,
    "dom.push.connection.enabled": False,
}
FAKE_SPEAKERS = {"media.cubeb.force_mock_context": True}  # with no sound card, the audio clock would never start
# WebDriver's own search stops at the shadow root that each widget has.
SEARCH = """
const [path, text] = arguments;
const within = (node, selector) => [
  ...node.querySelectorAll(selector),
  ...[node, ...node.querySelectorAll("*")].flatMap((each) => each.shadowRoot ? within(each.shadowRoot, selector) : []),
];
const found = path.reduce((nodes, selector) => nodes.flatMap((node) => within(node, selector)), [document]);
return found.filter((node) => node.checkVisibility() && node.textContent.includes(text));
"""
HEARD = """
const [start, count] = [heard[0].findIndex(Boolean), Math.round(arguments[0] * window.heardRate)];
return start >= 0 && heard[0].length >= start + count && [heard[0].slice(start, start + count), heardRate];
"""


def find_firefox():
    return shutil.which("firefox-esr") or shutil.which("firefox")


def find_geckodriver():
    return shutil.which("geckodriver") or shutil.which(Path(__file__).parents[2] / ".tools/geckodriver/bin/geckodriver")


def launch_firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = find_firefox(), True
    options.add_argument("--headless")
    for name, value in (QUIET | FAKE_SPEAKERS).items():
        options.set_preference(name, value)
    # Given the driver's path, Selenium never starts its Manager, which downloads drivers and sends statistics.
    return webdriver.Firefox(options, webdriver.FirefoxService(find_geckodriver()))


class Window:
    """A `path` is CSS selectors with ">>" between them. It finds only what is shown, inside widgets too."""

    def __init__(self, driver):
        self.driver, self.faults = driver, []
        driver.set_window_size(1280, 1080)
        driver.script.add_javascript_error_handler(lambda fault: self.faults.append((fault.text, fault.stacktrace)))
        driver.script.add_preload_script(f"() => {{ {TAP} }}")

    def until(self, condition, what=""):
        """Waits for a true value, and returns it. An element that is redrawn or covered meanwhile is tried again."""
        passing = (StaleElementReferenceException, ElementClickInterceptedException)
        return WebDriverWait(self.driver, PATIENCE, 0.1, passing).until(lambda _: condition(), what)

    def all(self, path, text=""):
        return self.driver.execute_script(SEARCH, path.split(">>"), text)

    def use(self, path, action, text=""):
        """Waits for the first element that has this text, and returns what `action` makes of it."""
        return self.until(lambda: [action(each) for each in self.all(path, text)[:1]], f"No {path} with {text!r}")[0]

    def find(self, path, text=""):
        return self.use(path, lambda element: element, text)

    def text(self, path):
        return self.use(path, lambda element: element.get_property("textContent"))

    def click(self, path, text=""):
        self.use(path, lambda element: element.click(), text)

    def actions(self):
        return ActionChains(self.driver, duration=0)

    def point(self, path, x=0.5, y=0.5):
        """Moves the mouse to a place given in shares of the element's width and height."""

        def move(element):
            box = element.rect
            offset = round((x - 0.5) * box["width"]), round((y - 0.5) * box["height"])
            self.actions().move_to_element_with_offset(element, *offset).perform()

        self.use(path, move)
        self.next_frame()

    def press(self, *keys):
        self.actions().send_keys(*keys).perform()

    def choose(self, label, text):
        """Replaces a box's text key by key, presses Enter, and clicks the page's margin."""
        self.click(f'input[aria-label="{label}"]')
        self.actions().key_down(Keys.CONTROL).send_keys("a").key_up(Keys.CONTROL).send_keys(text, Keys.ENTER).perform()
        self.next_frame()
        self.point("body", 0.002, 0.3)
        self.actions().click().perform()

    def upload(self, path):
        opened = []
        handler = self.driver.input.add_file_dialog_handler(opened.append)
        self.click("button", "Upload")
        dialog = self.until(lambda: opened, "No file dialog opened")[0]
        self.driver.input.remove_file_dialog_handler(handler)
        self.driver.input.set_files(dialog.context, dialog.element, [str(Path(path).absolute())])

    def shows(self, tab, title):
        self.find(f'#{tab}-viewer >> .root[aria-busy="false"] h2', title)

    def next_frame(self):
        self.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def pixels(self, path):
        """[height, width, RGBA] of a canvas."""
        self.next_frame()
        url = self.use(path, lambda canvas: self.driver.execute_script("return arguments[0].toDataURL()", canvas))
        return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGBA")).astype(int)

    def listen(self, duration):
        """[N] and their rate: the next sound that reaches the left speaker."""
        self.driver.execute_script("heard[0].length = heard[1].length = 0")
        samples, rate = self.until(lambda: self.driver.execute_script(HEARD, duration), "Nothing was heard")
        return np.array(samples), rate
