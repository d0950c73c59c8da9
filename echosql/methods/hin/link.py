"""The methods that take a document's links as flat features."""

from echosql.methods.hin.learners.linear import LinearClassifier
from echosql.methods.hin.method import HinMethod
from echosql.methods.hin.settings import LinkNaiveBayesSettings, LinkSvmSettings


class LinkNaiveBayes(HinMethod):
    settings_type = LinkNaiveBayesSettings
    classifier_type = LinearClassifier


class LinkSvm(HinMethod):
    settings_type = LinkSvmSettings
    classifier_type = LinearClassifier
