"""The whole site, with hostile text in its pairs, in a real browser."""

import re
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote, urlsplit

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from nla_paper.base.files import read_json, write_json
from nla_paper.base.settings import HOME
from nla_paper.base.style import show
from nla_paper.engine.runs import all_notebooks
from nla_paper.site.render import render_site

HOSTILE = '</script><img src=x onerror="document.title=1"> *a* $x$ {{< var title >}} `b` 東京'
BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    data = shutil.copytree(
        HOME / "data", tmp_path_factory.mktemp("site") / "data", ignore=shutil.ignore_patterns("nla")
    )
    readouts = pd.read_parquet(data / "readouts.parquet")
    readouts.loc[readouts.pair_id == "within-0003", "readout"] = HOSTILE
    readouts.to_parquet(data / "readouts.parquet")
    executed = read_json(HOME / "nbs" / "40_readouts.ipynb")
    outputs = [
        {"output_type": "stream", "name": "stdout", "text": HOSTILE},
        {
            "output_type": "display_data",
            "metadata": {},
            "data": {"text/html": show(pd.DataFrame({"said": [HOSTILE]})).data},
        },
    ]
    next(cell for cell in executed["cells"] if cell["cell_type"] == "code")["outputs"] = outputs
    write_json(data / "notebooks" / "40_readouts.ipynb", executed)
    return render_site(data, HOME / "figures", data.parent / "out").parent


@pytest.fixture(scope="module")
def browser():
    if not BROWSER:
        pytest.skip("There is no Chromium on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=BROWSER,
            args=["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )


@pytest.fixture
def visit(site, browser):
    """Opens a page, and afterwards checks that nothing went wrong and that no other host was asked."""
    page, faults = browser.new_page(), []
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        base = f"http://127.0.0.1:{server.server_port}/"
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "request", lambda request: request.url.startswith((base, "data:")) or faults.append(request.url)
        )
        yield lambda name: page.goto(base + name) and page
        page.close()
        server.shutdown()
    assert faults == []


def test_every_link_leads_somewhere_and_no_path_leaks(site):
    pages = {path: path.read_text(encoding="utf-8") for path in site.rglob("*.html")}
    assert len(pages) > len(all_notebooks())
    for path, text in pages.items():
        assert (
            str(HOME) not in text and "/tmp/" not in text and not re.search(r"\?var:\w|\?@(fig|tbl)", text)
        ), path
        for link in map(urlsplit, re.findall(r'<(?:a|link|img|script) [^>]*?(?:href|src)="([^"]+)"', text)):
            if not link.scheme:
                target = (path.parent / link.path).resolve() if link.path else path
                assert target.exists() and target.suffix != ".ipynb", (path, link)
                assert not link.fragment or f'id="{unquote(link.fragment)}"' in pages[target], (path, link)
    assert (site / "paper.pdf").read_bytes().startswith(b"%PDF")


def test_no_page_is_wider_than_a_phone(site, visit):
    for path in [*site.glob("*.html"), *site.glob("nbs/*.html")]:
        page = visit(path.relative_to(site).as_posix())
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path.name


def test_the_game_keeps_score(visit):
    page, right = visit("game.html"), 0
    for turn in range(1, 9):
        assert page.inner_text("#readout") and not page.inner_text("#answer")
        page.click("[data-arm=faithful]")
        right += page.inner_text("#answer b") == "faithful"
        assert f"You have {right} of {turn}," in page.inner_text("#score") and page.is_disabled(
            "[data-arm=faithful]"
        )
        page.click("#next")
    assert page.evaluate("chanceOf(8, 10)") == pytest.approx(56 / 1024)


def test_the_pairs_can_be_searched_and_their_text_stays_text(visit):
    page, pairs = (
        visit("pairs.html"),
        pd.read_parquet(HOME / "data" / "pairs.parquet").drop_duplicates("pair_id"),
    )
    page.click("#more")
    assert page.locator(".pair").count() == 20
    page.select_option("#design", "within")
    page.select_option("#kind", "name")
    assert (
        page.inner_text("#count")
        == f"{((pairs.design == 'within') & (pairs.kind == 'name')).sum()} of {len(pairs)} pairs"
    )
    page.select_option("#kind", "")
    page.fill("#search", "ONERROR")
    page.click("summary")
    assert page.locator(".pair").count() == 1 and page.inner_text(".readouts td") == HOSTILE


def test_a_cells_output_stays_text(visit):
    page = visit("nbs/40_readouts.html")
    assert page.inner_text(".output pre") == page.inner_text(".output td") == HOSTILE
