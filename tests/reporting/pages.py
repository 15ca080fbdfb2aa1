"""Reading a page back as a browser would."""

from html.parser import HTMLParser

HOSTILE = (
    "</title></svg>\"'><script>document.title='ran'</script><img src=x> | [a](b) **c** `d` {{7*7}} "
    + "w" * 90
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.parts, self.rows = [], [], []
        self.feed(html)
        self.text = " ".join(" ".join(self.parts).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_data(self, data):
        if self.lasttag != "style":
            self.parts.append(data)
            if self.rows and self.rows[-1]:
                self.rows[-1][-1] = " ".join(f"{self.rows[-1][-1]} {data}".split())

    def handle_endtag(self, tag):
        if tag == "tr":
            self.rows.append([])

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]


def read(path):
    return Page(path.read_text(encoding="utf-8"))
