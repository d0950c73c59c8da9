"""The part of migrating a HIN model that shares a step with training."""

from echosql.runtime.runner import Runner
from echosql.store.steps import Store


def migrate(store: Store, runner: Runner) -> None:
    """Format 1 kept no text and no facts. Its documents keep their mentions."""
    store.run("hin/textless_relations")
