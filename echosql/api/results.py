"""How results look in a notebook."""

import sys
from typing import Any

import pyarrow as pa

from echosql.display import notebook


class Summary(dict[str, Any]):
    """Figures by name, as plain JSON values."""

    def _repr_html_(self) -> str:
        return notebook.grid((), self.items())


def show_tables_in_notebooks() -> None:
    """Arrow's tables have no HTML of their own. Give them some, unless the user has done so."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is not None:
        formatter = shell.display_formatter.formatters["text/html"]
        if pa.Table not in formatter:
            formatter.for_type(pa.Table, notebook.table_as_html)
