-- About how many bytes the knowledge base and the classifier take as arrays, at their peaks.
SELECT
    400 * (
        (SELECT count(*) FROM stored_entities)
        + (SELECT count(*) FROM stored_phrases)
        + (SELECT count(*) FROM stored_triples)
    ) AS knowledge,
    20 * (SELECT coalesce(sum(len(weights)), 0)::BIGINT FROM stored_feature_weights)
        + 100 * (SELECT coalesce(sum(len(nodes)), 0)::BIGINT FROM stored_support)
        + 30 * (SELECT coalesce(sum(len(weights)), 0)::BIGINT FROM stored_support) AS classifier;
