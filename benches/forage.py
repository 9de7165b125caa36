"""Measures `weirq forage` on loopback, and prints Markdown tables.

Usage: python3 benches/forage.py [recall] [watch]    the default is both

Needs `cargo build --release --features forage`, or another binary named by WEIRQ, and Debian's python3.11-doc.
Every figure is a count of requests or pages, so a busy machine changes none.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html.parser import HTMLParser
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

BINARY = os.environ.get("WEIRQ", Path(__file__).resolve().parent.parent / "target/release/weirq")
MANUAL = Path("/usr/share/doc/python3.11/html")
# The hive's constants were chosen on the first list, and only then tried on the second.
TERMS = ["socket", "thread", "unicode", "asyncio", "decimal", "logging", "email", "xml", "signal", "iterator"]
FRESH_TERMS = ["pickle", "ssl", "subprocess", "buffer", "locale", "http", "coroutine", "compress", "debug", "queue"]
STRATEGIES = ["hinted", "combined", "good", "all", "leaving", "weighted", "basic", "energy", "breadth-first", "best-first"]
RECALL_SEEDS, WATCH_SEEDS = 3, 20
SECTIONS, STORIES, RELEVANT, CHANGE, PATIENCE = 20, 20, 10, 600, 1500

# A path to its page, if there is one.
Site = Callable[[str], bytes | None]


@contextmanager
def serving(site: Site) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = None if self.path == "/robots.txt" else site(self.path)
            self.send_response(404 if body is None else 200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            self.wfile.write(body or b"")

        def log_message(self, *_: object, **__: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def forage(root: str, term: str, budget: int, strategy: str, seed: int, *flags: str) -> list[str]:
    """The paths that were asked for, in order."""
    command = [str(BINARY), "forage", f"{root}/index.html", "--terms", term, "--budget", str(budget), "--delay", "0s"]
    command += ["--strategy", strategy, "--seed", str(seed), "-e", "SELECT url FROM pages", *flags]
    rows = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [json.loads(row)["url"].removeprefix(root) for row in rows]


class Text(HTMLParser):
    """A page's words, read without weirq, so that what counts as relevant does not rest on what is measured."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.parts, self.heading_parts, self.inside = list[str](), list[str](), ""
        self.feed(html)
        self.text, self.headings = "".join(self.parts).lower(), "".join(self.heading_parts).lower()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in ("script", "style", "h1", "h2", "h3", "h4", "h5", "h6"):
            self.inside = tag

    def handle_endtag(self, tag: str) -> None:
        if tag == self.inside:
            self.inside = ""

    def handle_data(self, data: str) -> None:
        if self.inside not in ("script", "style"):
            self.parts.append(data)
        if self.inside.startswith("h"):
            self.heading_parts.append(data)

    def quality(self, path: str, term: str) -> float:
        count = self.text.count(term)
        return round(0.15 * (term in path.lower()) + 0.25 * (term in self.headings) + 0.6 * count / (count + 5), 4)


def recall() -> None:
    pages = {f"/{path.relative_to(MANUAL)}": path.read_bytes() for path in MANUAL.rglob("*.html")}
    if not pages:
        sys.exit(f"there is no manual in {MANUAL}; install python3.11-doc")
    texts, budget = {path: Text(html.decode()) for path, html in pages.items()}, len(pages) // 5
    relevant = {term: {path for path, text in texts.items() if text.quality(path, term) > 0.5} for term in TERMS + FRESH_TERMS}
    sizes = sorted(map(len, relevant.values()))
    print(f"{len(pages)} pages, a budget of {budget}, {sizes[0]} to {sizes[-1]} relevant pages a term, {RECALL_SEEDS} seeds\n")
    print("| strategy | recall | on the fresh terms alone | requests made |\n| --- | --- | --- | --- |")
    with serving(pages.get) as root:
        for strategy in STRATEGIES:
            seeds = range(1, 2 if strategy.endswith("first") else RECALL_SEEDS + 1)
            runs = [(term, forage(root, term, budget, strategy, seed)) for term in relevant for seed in seeds]
            recalls = [(term, len(relevant[term].intersection(paths)) / len(relevant[term])) for term, paths in runs]
            mean, fresh = (statistics.mean(share for term, share in recalls if term in of) for of in (relevant, FRESH_TERMS))
            requests = statistics.mean(len(paths) for _, paths in runs)
            print(f"| `{strategy}` | {mean:.2f} | {fresh:.2f} | {requests:.0f} |", flush=True)


class News:
    """A front page, sections and stories. After CHANGE requests the relevant stories are others, in other sections."""

    def __init__(self, seed: int, is_announced: bool) -> None:
        rng, self.is_announced, self.requests = random.Random(seed), is_announced, 0
        sections = rng.sample(range(SECTIONS), 4)
        self.before, self.after = (
            {f"/{section}/{story}" for section in pair for story in rng.sample(range(STORIES), RELEVANT // 2)}
            for pair in (sections[:2], sections[2:])
        )
        # For each new relevant story, the requests from the change until it was first read.
        self.found = dict[str, int]()

    def page(self, path: str) -> bytes:
        self.requests += 1
        hot = self.after if self.requests > CHANGE else self.before
        if path in hot and self.requests > CHANGE:
            self.found.setdefault(path, self.requests - CHANGE)
        if path == "/index.html":
            links = [f"/{section}/" for section in range(SECTIONS)]
        elif path.endswith("/"):
            links = ["/index.html", *(f"{path}{story}" for story in range(STORIES))]
        else:
            links = ["/index.html", path.rsplit("/", 1)[0] + "/"]

        def label(link: str) -> str:
            leads_there = any(story == link or link.endswith("/") and story.startswith(link) for story in hot)
            return "volcano" if self.is_announced and leads_there else "news"

        story = "<h1>Volcano</h1>" + "<p>volcano" * 10 if path in hot else "<h1>Weather</h1>"
        return (story + "".join(f"<a href='{link}'>{label(link)}</a>" for link in links)).encode()


def delays(seed: int, is_announced: bool, strategy: str, method: str) -> list[float]:
    site, pages = News(seed, is_announced), 1 + SECTIONS * (1 + STORIES)
    with serving(site.page) as root:
        if method == "`--watch`":
            forage(root, "volcano", CHANGE + PATIENCE, strategy, seed, "--watch")
        else:
            # A loop of whole crawls meets the change at any point of a pass.
            site.requests = CHANGE - (random.Random(seed).randrange(pages) if method == "whole crawls in a loop" else 0)
            while len(site.found) < RELEVANT:
                forage(root, "volcano", pages, strategy, seed)
    return sorted(site.found.values()) + [float("inf")] * (RELEVANT - len(site.found))


def watch() -> None:
    print(f"\nRequests from the change to the first, the fifth and the last new story; medians of {WATCH_SEEDS} sites\n")
    print("| method | strategy | links tell of the change | links say nothing |\n| --- | --- | --- | --- |")
    restart = "a new crawl, begun at the change"
    for method, strategy in [("`--watch`", "hinted"), ("`--watch`", "best-first"), ("whole crawls in a loop", "hinted"),
                             (restart, "hinted"), (restart, "breadth-first")]:
        cells = []
        for is_announced in (True, False):
            runs = [delays(seed, is_announced, strategy, method) for seed in range(1, WATCH_SEEDS + 1)]
            missed = sum(run.count(float("inf")) for run in runs)
            medians = ", ".join(f"{statistics.median(run[at] for run in runs):.0f}" for at in (0, RELEVANT // 2 - 1, -1))
            cells.append(medians + (f" ({missed} never found)" if missed else ""))
        print(f"| {method} | `{strategy}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["recall", "watch"]:
        {"recall": recall, "watch": watch}.get(name, lambda: sys.exit(__doc__))()
