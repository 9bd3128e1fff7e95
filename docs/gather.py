"""Gathers the site's sources in build/docs. They lie there as in the repository, so that one link works in both."""

import re
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ROOT / "build" / "docs"
LINK = re.compile(r"(?<=\]\()[^)#:]+(?=[)#])")


def write(path: Path, content: bytes) -> None:
    target = SOURCES / path.relative_to(ROOT)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(content)


def gather(page: Path) -> None:
    """Copy a page, and the pictures and source files that it links to."""

    def follow(link: re.Match[str]) -> str:
        path = (page.parent / link[0]).resolve()
        if path.suffix == ".md":  # The build checks these. Any other file that is missing fails below.
            return link[0]
        ending = "" if path.suffix == ".png" else ".txt"  # A browser would download a .py or a .toml.
        write(path.with_name(path.name + ending), path.read_bytes())
        return link[0] + ending

    write(page, LINK.sub(follow, page.read_text(encoding="utf-8")).encode())


if __name__ == "__main__":
    shutil.rmtree(SOURCES, ignore_errors=True)
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").rglob("*.md")]:
        gather(page)
    for module in re.findall(r"api/([\w.]+)\.md", (ROOT / "mkdocs.yml").read_text()):
        write(ROOT / "api" / f"{module}.md", f"# {module}\n\n::: {module}\n".encode())
