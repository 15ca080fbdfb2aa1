"""Running the examples of a Markdown page in order, in the current folder.

- A block whose first line is `# name.ext` is written to that file.
- Other `python` blocks run in one namespace, and `pycon` blocks are doctests.
- In `console` blocks each `$` line runs, and must print what follows it. `…` stands for any text,
  and a decimal number for any other, since rounding differs between processors.
- A block after `<!-- not run: REASON -->` is left out.
"""

import doctest
import re
import shlex
import subprocess
from pathlib import Path

BLOCK = re.compile(r"^(<!-- not run: [^\n]+ -->\n+)?```(\w+)\n(.*?)^```", re.S | re.M)
DECIMAL = re.compile(r"-?\d*\.\d+(e[-+]?\d+)?")


def examples(page):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(kind, text) for skipped, kind, text in found if not skipped]


def run_page(page, cli, *, compare=True):
    names = {"__name__": "__main__"}
    for kind, text in examples(page):
        if named := re.match(r"# (\S+\.\w+)\n", text):
            Path(named[1]).write_text(text, encoding="utf-8")
        elif kind == "python":
            exec(compile(text, str(page), "exec"), names)
        elif kind == "pycon":
            test = doctest.DocTestParser().get_doctest(text, names, page.name, str(page), 0)
            runner = doctest.DocTestRunner()
            assert not runner.run(test, clear_globs=False).failed
            names |= test.globs
        elif kind in ("console", "sh"):
            session = text.replace("\\\n", " ")
            session = re.sub(r"^(?=\S)", "$ ", session, flags=re.M) if kind == "sh" else session
            for entry in re.split(r"^\$ ", session, flags=re.M)[1:]:
                command, _, shown = entry.partition("\n")
                _run(command, shown if compare else "", "error:" in shown, cli)


def _run(command, shown, fails, cli):
    words = shlex.split(command, comments=True)
    if words[:1] != ["neuralese"]:
        out = subprocess.run(command, shell=True, check=True, capture_output=True, text=True).stdout
    else:
        target = words[-1] if ">" in words else None
        ran = cli(*words[1 : -2 if target else None])
        assert (ran.status == 2) == fails, f"{command}\n{ran.err}"
        out = ran.out + ran.err
        if target:
            Path(target).write_text(ran.out, encoding="utf-8")
    place, printed = 0, _plain(out)
    for piece in filter(None, map(_plain, re.split("…|\n", shown))):
        place = printed.find(piece, place)
        assert place >= 0, f"{command}\ndoes not print\n{piece}\nbut\n{out}"


def _plain(text):
    return " ".join(DECIMAL.sub("#", text.replace("─", "")).split())
