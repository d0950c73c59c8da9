"""The five HIN methods: each has a type of settings, which picks its learner, and a classifier."""

from echosql.corpus import Corpus
from echosql.methods.hin.learners.linear import LinearClassifier
from echosql.methods.hin.method import HinMethod
from echosql.methods.hin.paths.knowsim import KnowSimClassifier
from echosql.methods.hin.settings import (
    HinSettings,
    IndefiniteSettings,
    KnowSimSettings,
    LinkNaiveBayesSettings,
    LinkSvmSettings,
)
from echosql.notices import warn
from echosql.runtime.runner import Runner


class Hin(HinMethod):
    settings_type = HinSettings
    classifier_type = LinearClassifier
    uses_unlabelled = True
    probabilistic = True


class LinkNaiveBayes(HinMethod):
    settings_type = LinkNaiveBayesSettings
    classifier_type = LinearClassifier


class LinkSvm(HinMethod):
    settings_type = LinkSvmSettings
    classifier_type = LinearClassifier


class KnowSimSvm(HinMethod):
    settings_type = KnowSimSettings
    classifier_type = KnowSimClassifier

    def export(self, target: Corpus, runner: Runner) -> None:
        super().export(target, runner)
        warn(
            "A KnowSim kernel compares new documents with training ones, so the export keeps their "
            "counts of words and entities, without ids. An export of --method hin keeps none."
        )


class IndefiniteSvm(KnowSimSvm):
    settings_type = IndefiniteSettings
