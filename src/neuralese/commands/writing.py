"""Writing several files, all or none."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from neuralese.impl.files import replace_file


def write_all(files: Mapping[Path, bytes]) -> None:
    """If one cannot be written, the files and folders that were new are removed again."""
    with ExitStack() as undo:
        for path, data in files.items():
            for folder in reversed(path.parents):
                if not folder.is_dir():
                    folder.mkdir()
                    undo.callback(folder.rmdir)
            if not path.exists():
                undo.callback(path.unlink, missing_ok=True)
            replace_file(path.resolve(), data)
        undo.pop_all()
