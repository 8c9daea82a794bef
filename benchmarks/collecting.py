"""How quickly and how safely `collect` takes answers from simulated judges."""

import asyncio
import json
import random
import re
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import numpy as np
import pandas as pd
import psutil
from PIL import ImageDraw

from benchmarks.asking import COMMAND, write_texts
from benchmarks.common import arguments
from benchmarks.results import write_table
from tests.scans import scan, write_pdf
from tests.visitors import collecting

N_JUDGES, N_ITEMS, N_PAGES, SECONDS = 100, 10_000, 300, 60
COLLECT = "items.csv", "--question", "Which is worth more?", "--study", "study.db"
_NUMBER, _WORTH = re.compile(rb'name="pair" value="(\d+)"'), re.compile(rb"worth (-?[\d.]+)")
_PICTURE = re.compile(rb"photo/([0-9a-f-]+\.jpg)")


class Browser:
    """It does little work of its own, so that a hundred of them leave the server its core."""

    def __init__(self, link, name, script):
        self.link, self.name, self.script = urlsplit(link), name, script
        self.acknowledged = []

    async def enter(self):
        self.reader, self.writer = await asyncio.open_connection("127.0.0.1", self.link.port)
        self.path, self.page = await self.fetch(f"{self.link.path}?judge={self.name}")

    async def fetch(self, path, form=""):
        head = f"{'POST' if form else 'GET'} {path} HTTP/1.1\r\nHost: {self.link.netloc}\r\n"
        head += "X-Script: 1\r\n" * self.script + f"Content-Length: {len(form)}\r\n"
        head += "Content-Type: application/x-www-form-urlencoded\r\n" * bool(form)
        self.writer.write(f"{head}\r\n{form}".encode())
        head = (await self.reader.readuntil(b"\r\n\r\n")).decode()
        body = await self.reader.readexactly(int(re.search(r"Content-Length: (\d+)", head)[1]))
        assert head[9:12] in ("200", "303"), head
        if form:
            self.acknowledged.append(self.sent)
        moved = re.search(r"Location: (\S+)", head)
        return await self.fetch(urljoin(path, moved[1])) if moved else (path, body)

    async def static(self):
        await self.fetch("/page/style.css")

    def worths(self):
        return map(float, _WORTH.findall(self.page))

    async def answer(self):
        left, right = self.worths()
        side = "left" if left - right > random.Random(self.page).gauss(0, 0.5) else "right"
        self.sent = self.name, left, right, float(side == "left")
        form = f"pair={_NUMBER.search(self.page)[1].decode()}&answer={side}"
        self.path, self.page = await self.fetch(self.path, form)


class Reader(Browser):
    """It loads every picture of a pair, and then the large copy of the first page of each item."""

    def __init__(self, link, name, script):
        super().__init__(link, name, script)
        self.cached, self.waits = set(), {"photo": [], "large": []}

    def first_pages(self):
        cards = self.page.split(b"data-mark")[1:]
        return [_PICTURE.search(card)[1] for card in cards]

    def worths(self):
        return (int(name[:4], 16) / 2**14 for name in self.first_pages())

    async def read(self):
        for size, names in (("photo", _PICTURE.findall(self.page)), ("large", self.first_pages())):
            for path in {f"{self.link.path}{size}/{name.decode()}" for name in names} - self.cached:
                started = time.monotonic()
                await self.fetch(path)
                self.waits[size].append(time.monotonic() - started)
                self.cached.add(path)


async def load(browsers, action, pause, seconds, before=None):
    """Return the time of each action. Pauses are exponential, with the mean `pause`."""
    times, end = [], time.monotonic() + seconds

    async def work(browser):
        while time.monotonic() + (wait := pause * random.expovariate(1)) < end:
            await asyncio.gather(asyncio.sleep(wait), *([before(browser)] if before else []))
            started = time.monotonic()
            await action(browser)
            times.append(time.monotonic() - started)

    await asyncio.gather(*map(work, browsers))
    return np.array(times)


async def entered(link, script, kind=Browser):
    browsers = [kind(link, f"judge{k}", script) for k in range(N_JUDGES)]
    await asyncio.gather(*(each.enter() for each in browsers))
    return browsers


async def speed(folder, pause, script):
    """The static file goes first, while no fit is running."""
    with collecting(folder, *COLLECT) as (_, link, _):
        browsers = await entered(link, script)
        static = await load(browsers, Browser.static, pause, SECONDS / 2)
        answers = await load(browsers, Browser.answer, pause, SECONDS)
    targeted = stored(folder)["sampling"].eq("targeted").mean()
    forget(folder)
    slow = 1_000 * np.array([np.quantile(each, 0.95) for each in (static, answers)])
    return [
        f"{pause} s" if pause else "None",
        "Yes" if script else "No",
        f"{len(answers) / SECONDS:,.0f}",
        f"{targeted:.0%}",
        *(f"{each:.1f}" for each in slow),
        f"{slow[1] / slow[0]:.1f}",
    ]


def write_scripts(folder, n_pages):
    """Write A4 scans at 300 dots an inch: as JPEGs, or as PDFs of several pages."""
    folder.mkdir()
    papers = [scan(k) for k in range(6)]
    for k in range(N_PAGES // n_pages):
        pages = [papers[(k + j) % 6].copy() for j in range(n_pages)]
        ImageDraw.Draw(pages[0]).text((100, 100), str(k), "black", font_size=80)
        if n_pages == 1:
            pages[0].save(folder / f"{k}.jpg", quality=85)
        else:
            write_pdf(folder / f"{k}.pdf", pages)


async def scans(folder, n_pages, pause=5):
    """The memory is that of all processes."""
    write_scripts(folder / (name := f"scripts{n_pages}"), n_pages)
    started, peak = time.monotonic(), 0

    async def watch(process):
        nonlocal peak
        while True:
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children()]))
            await asyncio.sleep(0.1)

    with collecting(folder, name, *COLLECT[1:]) as (run, link, _):
        start, watching = (
            time.monotonic() - started,
            asyncio.create_task(watch(psutil.Process(run.pid))),
        )
        browsers = await entered(link, True, Reader)
        static = await load(browsers, Browser.static, pause, SECONDS / 2)
        answers = await load(browsers, Browser.answer, pause, 2 * SECONDS, Reader.read)
        watching.cancel()
    n_lost = len(answers) - len(stored(folder))
    forget(folder)
    waits = (
        [wait for each in browsers for wait in each.waits[size]] for size in ("photo", "large")
    )
    slow = [1_000 * np.quantile(each, 0.95) for each in (static, answers, *waits)]
    return [
        "JPEGs" if n_pages == 1 else f"PDFs of {n_pages} pages",
        f"{start:.0f} s",
        f"{len(answers):,}",
        str(n_lost),
        *(f"{each:,.1f}" for each in slow[:2]),
        f"{slow[1] / slow[0]:.1f}",
        *(f"{each:,.0f}" for each in slow[2:]),
        f"{peak / 1e6:,.0f} MB",
    ]


async def killed(folder, n_kills):
    """After each kill, every judge sends the form in flight again, as its page asks them to."""
    browsers = []
    for _ in range(n_kills):
        with collecting(folder, *COLLECT) as (run, link, _):
            pages = [each.page for each in browsers]
            browsers = browsers or await entered(link, True)
            for browser, page in zip(browsers, pages, strict=False):
                await browser.enter()
                browser.page = page

            async def work(browser):
                while True:
                    await browser.answer()

            asyncio.get_running_loop().call_later(random.uniform(1, 4), run.kill)
            ends = await asyncio.gather(*map(work, browsers), return_exceptions=True)
            assert all(isinstance(each, OSError | EOFError) for each in ends)
    texts = pd.read_csv(folder / "items.csv", index_col="id")["text"]
    worth, pairs = texts.str.split().str[-1].astype(float), stored(folder)
    ends = (worth[pairs[side]] for side in ("first", "second"))
    held = Counter(zip(pairs["judge"], *ends, pairs["outcome"], strict=True))
    told = Counter(each for browser in browsers for each in browser.acknowledged)
    twice = pd.DataFrame(np.sort(pairs[["first", "second"]])).assign(judge=pairs["judge"])
    forget(folder)
    counts = n_kills, told.total(), len(pairs), (told - held).total(), twice.duplicated().sum()
    return [f"{n:,}" for n in counts]


def stored(folder):
    line = [*COMMAND, "study", "study.db", "--json", "-o", "pairs.csv"]
    facts = json.loads(subprocess.check_output(line, cwd=folder))
    pairs = pd.read_csv(folder / "pairs.csv")
    assert facts["n_answers"] == len(pairs)
    return pairs


def forget(folder):
    (folder / "study.db").unlink()


def main():
    given = arguments(__doc__, 1, ("speed", "scans", "kills"))
    parts = given.only or ("speed", "scans", "kills")
    with tempfile.TemporaryDirectory() as name:
        write_texts(folder := Path(name), N_ITEMS)
        if "speed" in parts:
            header = "Pause", "JavaScript", "Answers a second", "Targeted", "Static", "Answer"
            cases = [(pause, script) for pause in (0, 1, 5) for script in (True, False)]
            write_table(
                "collecting-speed",
                [*header, "Ratio"],
                (asyncio.run(speed(folder, *each)) for each in cases),
            )
        if "scans" in parts:
            header = "Scripts", "Start", "Answers", "Lost", "Static", "Answer", "Ratio", "Picture"
            rows = (asyncio.run(scans(folder, n_pages)) for n_pages in (1, 3))
            write_table("collecting-scans", [*header, "Large", "Memory"], rows)
        if "kills" in parts:
            header = "Kills", "Acknowledged", "In the study", "Lost", "Twice"
            write_table(
                "collecting-kills", header, (asyncio.run(killed(folder, n)) for n in (1, 10))
            )


if __name__ == "__main__":
    main()
