"""Annif's MLLM with its defaults, on simplemma's lemmas. Run by the Python that has Annif.

    python mllm.py FOLDER

FOLDER holds ``projects.cfg``, a loaded vocabulary and a trained project, and ``texts.json``. The
five best subjects of each text go to ``rankings.json``.
"""

import json
import sys
from pathlib import Path

from annif.corpus import Document
from annif.registry import AnnifRegistry

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    project = AnnifRegistry(str(folder / "projects.cfg"), str(folder / "data"), False).get_project(
        "mllm"
    )
    rankings = [
        [
            project.subjects[hit.subject_id].uri
            for hit in project.suggest([Document(text)]).filter(5)[0]
        ]
        for text in json.loads((folder / "texts.json").read_text())
    ]
    (folder / "rankings.json").write_text(json.dumps(rankings))
