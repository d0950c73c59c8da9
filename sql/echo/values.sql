-- How many values the tables hold that scoring loads.
SELECT
    (SELECT count(*) FROM stored_connections) AS connections,
    (SELECT count(*) FROM stored_distributions) AS distributions,
    (SELECT coalesce(sum(len(classes)), 0)::BIGINT FROM stored_strong_connections) AS strong,
    (SELECT coalesce(sum(len(features)), 0)::BIGINT FROM stored_margins) AS margins,
    (SELECT coalesce(sum(len(sums)), 0)::BIGINT FROM stored_class_topics) AS topics;
