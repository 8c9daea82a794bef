"""Write what the examples print and draw into the manual. Give pages' paths, or none for all."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.chromium import BROWSER, FLAGS
from tests.manual import examples
from tests.manual.overview import overview


def refresh(page, folder):
    text = examples.text_of_page(page)
    for output in reversed(examples.run(page, folder)[1]):
        passages, shown = list(output.passages()), output.shown
        for passage, printed in passages:
            shown = shown.replace(passage, printed or "")
        if not all(printed for _, printed in passages):
            print(f"{page}: an output has other words now, so it is given in full.")
            shown = output.printed
        text = text[: output.span[0]] + shown + text[output.span[1] :]
    (examples.ROOT / page).write_text(text, "utf-8")

    for name in re.findall(r"figures/(\w+)\.png", text):
        picture = examples.ROOT / "docs" / "figures" / f"{name}.png"
        for path in folder.rglob(f"{name}.*"):
            if path.name in text and path.suffix == ".png":
                shutil.copy(path, picture)
            elif path.name in text and path.parent.name in text and path.suffix == ".html":
                size = "--window-size=900,1200", "--hide-scrollbars", "--no-sandbox"
                line = [
                    BROWSER,
                    "--headless",
                    *FLAGS,
                    *size,
                    f"--screenshot={picture}",
                    path.as_uri(),
                ]
                subprocess.run(line, check=True, capture_output=True)


def main():
    with TemporaryDirectory() as name:
        examples.shell(f"pairlearn demo --out '{name}/pairlearn-demo'")
        overview(Path(name, "pairlearn-demo", "diabetes"))
        for page in sys.argv[1:] or filter(examples.has_examples, examples.PAGES):
            with TemporaryDirectory() as own:
                refresh(page, Path(shutil.copytree(name, own, dirs_exist_ok=True)))


if __name__ == "__main__":
    main()
