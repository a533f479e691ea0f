"""Writes out a project that is shipped in this package."""

import sqlite3
from contextlib import closing
from pathlib import Path

from ..errors.entry import AppError

DEMO = Path(__file__).with_name("project")
STARTER = Path(__file__).with_name("starter")


def write_project(template: Path, folder: Path) -> list[Path]:
    """Gives the new files, where `x.sql` becomes the database `x.db`. If one exists, it writes none."""
    sources = {folder / path.relative_to(template): path for path in sorted(template.rglob("*.yaml"))}
    sources |= {folder / f"{path.stem}.db": path for path in template.glob("*.sql")}
    if taken := [str(target) for target in sources if target.exists() or target.is_symlink()]:
        raise AppError("conflict", f"Nothing was written, because this is there already: {', '.join(taken)}")
    for parent in {target.parent for target in sources}:
        parent.mkdir(parents=True, exist_ok=True)
    for target, source in sources.items():
        if source.suffix == ".sql":
            with closing(sqlite3.connect(target)) as database:
                database.executescript(source.read_text("utf-8"))
        else:
            target.write_bytes(source.read_bytes())
    return list(sources)
