"""`pairlearn collect` as a process, and a judge's browser with no JavaScript."""

import http.client
import subprocess
import sys
from contextlib import contextmanager
from html.parser import HTMLParser
from urllib.parse import urlencode, urljoin, urlsplit


@contextmanager
def collecting(folder, *arguments, **options):
    """Yield the process, the judges' link and the organiser's."""
    line = [sys.executable, "-m", "pairlearn", "collect", *map(str, arguments)]
    options = {"stderr": subprocess.DEVNULL} | options
    with subprocess.Popen(line, cwd=folder, stdout=subprocess.PIPE, text=True, **options) as run:
        try:
            yield run, run.stdout.readline().strip(), run.stdout.readline().strip()
        finally:
            run.kill()


class Page(HTMLParser):
    def __init__(self, url, status, headers, body):
        super().__init__()
        self.url, self.status, self.headers, self.body = url, status, headers, body
        self.tags, self.words, self.forms, self.links = [], [], [], {}
        if "html" in headers.get("Content-Type", ""):
            self.feed(body.decode())
        self.text = " ".join("".join(self.words).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, own := dict(attributes)))
        if tag == "form":
            self.forms.append({"action": own["action"], "fields": {}, "buttons": []})
        elif tag == "input":
            self.forms[-1]["fields"][own["name"]] = own["value"]
        elif tag == "textarea":
            self.forms[-1]["fields"][own["name"]] = ""
        elif tag == "button":
            self.forms[-1]["buttons"].append(own.get("value"))

    def handle_data(self, data):
        self.words.append(data)
        if data.strip() and self.tags and self.tags[-1][0] == "textarea":
            self.forms[-1]["fields"][self.tags[-1][1]["name"]] += data
        if data.strip() and self.tags and self.tags[-1][0] == "a":
            self.links.setdefault(data.strip(), urljoin(self.url, self.tags[-1][1]["href"]))

    def find(self, tag, attribute):
        return [own[attribute] for name, own in self.tags if name == tag and attribute in own]


class Visitor:
    """It keeps one connection and its cookie, and follows redirects."""

    def __init__(self, link, headers=()):
        assert urlsplit(link).hostname == "127.0.0.1"
        self.link, self.headers, self.page = link, dict(headers), None
        self.connection = http.client.HTTPConnection(urlsplit(link).netloc, timeout=60)

    def close(self):
        self.connection.close()

    def fetch(self, url, fields=None):
        parts, headers = urlsplit(url), dict(self.headers)
        if fields is not None:
            headers["Content-Type"] = "application/x-www-form-urlencoded"
        method, body = ("GET", None) if fields is None else ("POST", urlencode(fields).encode())
        self.connection.request(
            method, parts._replace(scheme="", netloc="").geturl(), body, headers
        )
        response = self.connection.getresponse()
        content = response.read()
        if cookie := response.headers["Set-Cookie"]:
            self.headers["Cookie"] = cookie.partition(";")[0]
        if response.status in (303, 308):
            return self.fetch(urljoin(url, response.headers["Location"]))
        return url, response.status, response.headers, content

    def go(self, url="", fields=None):
        self.page = Page(*self.fetch(urljoin(self.link, url), fields))
        return self.page

    def press(self, button=None, page=None, **fields):
        """By default, the first button of the first form on the page that is open."""
        page = page or self.page
        form = next(form for form in page.forms if button in (None, *form["buttons"]))
        button = button or form["buttons"][0]
        fields = form["fields"] | ({"answer": button} if button else {}) | fields
        return self.go(urljoin(page.url, form["action"]), fields)
