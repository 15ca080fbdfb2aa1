"""The pages as headless Chromium lays them out."""

import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

import neuralese
from neuralese.reporting.charts import heat_map
from neuralese.reporting.findings import findings_of
from neuralese.reporting.rendering import render

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]

MEASURE = """<script>
onload = () => {
  const found = [...document.querySelectorAll("iframe")].map(frame => {
    const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
    all("details").forEach(details => details.open = true);
    const size = selector => all(selector).map(badge => frame.contentWindow
      .getComputedStyle(badge)).map(style => `${style.fontSize} ${style.fontWeight}`);
    return {
      title: page.title,
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      fetched: frame.contentWindow.performance.getEntriesByType("resource").length,
      labels: Math.min(...all(".chart text").map(text => text.getBoundingClientRect())
        .map(box => Math.min(box.height, 99))),
      hidden: all(".heat td").filter(cell => cell.getBoundingClientRect().right > frame.width
        || cell.getBoundingClientRect().width < 4).length,
      badges: [...new Set([...size(".badge.pass"), ...size(".badge.fail")])].length,
    };
  });
  document.body.textContent = JSON.stringify(found);
};
</script>"""


def measure(pages, widths, folder):
    """Each page at each width. Its content policy is removed, so that escaping alone is tested."""
    frames = (
        f'<iframe width="{width}" srcdoc="{html.escape(re.sub("<meta http-equiv.*", "", page))}">'
        "</iframe>"
        for page in pages
        for width in widths
    )
    harness = folder / "harness.html"
    harness.write_text(f"<meta charset=utf-8>{MEASURE}{''.join(frames)}", encoding="utf-8")
    command = ["chromium", *FLAGS, f"--user-data-dir={folder / 'profile'}", "--dump-dom"]
    dom = subprocess.run(
        [*command, harness.as_uri()], capture_output=True, text=True, check=True, timeout=180
    ).stdout
    return json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.S)[1]))


def test_pages_fit_a_phone_run_nothing_and_fetch_nothing(compared, audited, certified):
    pages = []
    for source in (compared.path, audited, certified):
        neuralese.report(source, out="page.html")
        pages.append((compared.root / "page.html").read_text(encoding="utf-8"))
    errors = {(history, horizon): horizon // 38 for history in range(3) for horizon in range(40)}
    wide = replace(findings_of(audited), maps=[heat_map("", errors)])
    pages.append(render("result.html", view=wide, fields=None))
    faulty = pages[-1] + "<script>document.title='ran'</script><p style='width:2000px'>wide"
    *found, control = measure([*pages, faulty], [340, 1200], compared.root)[:-1]
    assert (control["title"], control["overflow"] > 0) == ("ran", True)
    assert len(found) == 8
    for page in found:
        assert page["title"] != "ran"
        assert (page["overflow"], page["fetched"], page["hidden"]) == (0, 0, 0)
        assert page["labels"] >= 9
        assert page["badges"] <= 1
