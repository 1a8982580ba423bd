"""A browser tab that remembers everything that went wrong in it."""

from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.support.processes import DEADLINE_SECONDS

DESKTOP, PHONE = {"width": 1440, "height": 900}, {"width": 375, "height": 740}

expect.set_options(timeout=DEADLINE_SECONDS * 1000)


class Tab:
    def __init__(self, browser, url, **options):
        self.url = url
        self.errors = []
        self.requests = []
        context = browser.new_context(**{"viewport": DESKTOP, "locale": "en-US", "timezone_id": "UTC", **options})
        context.set_default_timeout(DEADLINE_SECONDS * 1000)
        self.page = context.new_page()
        self.page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        self.page.on("request", lambda request: self.requests.append(request.url))

    def open(self, **address):
        self.page.goto(f"{self.url}/?{urlencode(address)}")
        return self.settle()

    def settle(self):
        expect(self.page.locator("h1")).to_be_visible()
        expect(self.page.locator("[aria-busy=true]")).to_have_count(0)
        expect(self.page.locator(".plot:not(.js-plotly-plot)")).to_have_count(0)
        return self

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()
        return self.settle()

    def panel(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def tile(self, label):
        return self.page.locator(".tile", has=self.page.get_by_role("heading", name=label, exact=True)).locator(
            ".value"
        )

    def fact(self, name):
        return self.page.locator(f"dt:text-is('{name}') + dd")

    def rows(self, label):
        """The cells of a table, as text."""
        rows = self.page.get_by_role("group", name=label, exact=True).locator("tbody tr")
        return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim()))")

    def traces(self, title):
        """What a panel's chart was given to draw."""
        return self.panel(title).locator(".js-plotly-plot").evaluate("plot => plot.data")

    def overflows(self):
        return self.page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")

    def outside_requests(self):
        return [url for url in self.requests if not url.startswith((f"{self.url}/", "data:"))]
