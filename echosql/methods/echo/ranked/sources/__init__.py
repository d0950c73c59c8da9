"""The sources of evidence, one a file. Importing a file is what makes its source known."""

from importlib import import_module
from pkgutil import iter_modules

from echosql.methods.echo.ranked.source import KINDS, Source


def kinds() -> dict[str, type[Source]]:
    """Every kind of source by name, in the order in which they offer candidates."""
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return dict(sorted(KINDS.items(), key=lambda item: (item[1].turn, item[0])))
