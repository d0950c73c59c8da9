-- What an ECHO model shows of its network. The macros restate the tokeniser and equations 5 to 10
-- for clients without the package; prediction never calls them.
--
-- A macro's arguments are read in a query without a FROM, and its own columns are qualified:
-- otherwise, in a lateral call, they would capture the caller's columns of the same name.
CREATE VIEW echo_settings AS
SELECT
    any_value(value) FILTER (name = 'pa')::DOUBLE AS pa,
    any_value(value) FILTER (name = 'cn')::DOUBLE AS cn,
    any_value(value) FILTER (name = 'cl')::DOUBLE AS cl,
    coalesce(any_value(value) FILTER (name = 'head_boost')::DOUBLE, 0) AS head_boost,
    coalesce(any_value(value) FILTER (name = 'damping')::DOUBLE, 1) AS damping,
    coalesce(any_value(value) FILTER (name = 'calibration')::BOOLEAN, true) AS calibrated
FROM stored_settings;
COMMENT ON VIEW echo_settings IS 'The settings that the macros use, as one row. One that the method lacks is neutral.';

CREATE VIEW weights AS
SELECT
    term,
    label,
    c.mass / 2 ^ 22 / (class_totals.mass / 2 ^ 22) ^ (SELECT damping FROM echo_settings) AS top_down,
    c.mass / term_totals.mass AS bottom_up,
    c.mass / 2 ^ 22 AS mass
FROM stored_connections c
JOIN stored_terms USING (term_id)
JOIN stored_classes USING (class_id)
JOIN stored_term_totals term_totals USING (term_id)
JOIN stored_class_totals class_totals USING (class_id);
COMMENT ON VIEW weights IS 'The connections between terms and classes (equations 1 and 2). For ranked, the strong ones, which are all that it uses.';
COMMENT ON COLUMN weights.top_down IS 'How much the class expects the term: mass / (the class''s total mass) ^ damping, where classic''s damping is 1.';
COMMENT ON COLUMN weights.bottom_up IS 'How much the term speaks for the class: mass / (the term''s total mass).';
COMMENT ON COLUMN weights.mass IS 'The sum of the term''s memberships in the documents of the class.';

CREATE VIEW exponents AS
SELECT label, subset, p FROM stored_exponents JOIN stored_classes USING (class_id);
COMMENT ON VIEW exponents IS 'Each class''s exponent p of equation 10.';
COMMENT ON COLUMN exponents.subset IS 'The run of classes, depth first through the hierarchy, that shares this p.';

CREATE VIEW distributions AS
SELECT label, score, member, id
FROM stored_distributions
JOIN stored_classes USING (class_id)
LEFT JOIN stored_documents USING (document_id);
COMMENT ON VIEW distributions IS 'Each training document''s best classes and its own, scored without it. Stored sorted by class and score.';
COMMENT ON COLUMN distributions.score IS 'The echo E, in single precision.';
COMMENT ON COLUMN distributions.member IS 'Whether the document has this label.';
COMMENT ON COLUMN distributions.id IS 'Null in an exported model.';

CREATE MACRO equation_6(nb, bs, bl, cn, cl) AS
CASE WHEN nb = 0 THEN 1 ELSE (bs + cl * bl) / (cn * nb + bs + cl * bl) END;
COMMENT ON MACRO equation_6 IS 'F from its three counts and two coefficients.';

CREATE MACRO calibration(label, score) AS TABLE
WITH _asked AS (SELECT label::VARCHAR AS _label, score::FLOAT AS _score),
_counts AS (
    SELECT
        count(*) FILTER (NOT d.member AND d.score > _score) AS nb,
        count(*) FILTER (d.member AND d.score < _score) AS bs,
        count(*) FILTER (d.member AND d.score > _score) AS bl
    FROM _asked
    JOIN stored_classes c ON c.label = _label
    JOIN stored_distributions d USING (class_id)
)
SELECT nb, bs, bl, equation_6(nb, bs, bl, cn, cl) AS f
FROM _counts, _asked, echo_settings
WHERE _score IS NOT NULL AND _label IN (SELECT c.label FROM stored_classes c);
COMMENT ON MACRO TABLE calibration IS 'Equation 6 for an echo: non-members above it (nb), members below (bs) and above (bl), and F. No row for an unknown label.';

CREATE MACRO echo(text) AS TABLE
WITH _asked AS (SELECT text::VARCHAR AS _text),
_saturated AS (
    SELECT
        term,
        least(1, pa * (count + in_head::INTEGER * head_boost) / sum(count) OVER ())
            AS saturation
    FROM _asked, tokens(_text), echo_settings
),
_activated AS MATERIALIZED (
    SELECT term_id, saturation * coalesce(weight, 1) AS activation, mass AS total
    FROM _saturated
    JOIN stored_terms USING (term)
    JOIN stored_term_totals USING (term_id)
    LEFT JOIN stored_term_weights USING (term_id)
),
_sums AS (
    SELECT
        class_id,
        sum(activation * mass::FLOAT) AS received,
        sum(activation / total * mass::FLOAT) AS bottom_up
    FROM stored_connections
    JOIN _activated USING (term_id)
    WHERE activation > 0
    GROUP BY class_id
),
_echoes AS MATERIALIZED (
    SELECT
        class_id,
        received / 2 ^ 22 / (mass / 2 ^ 22) ^ damping AS top_down,
        bottom_up,
        (top_down ^ p * bottom_up ^ (2 - p))::FLOAT AS echo
    FROM _sums
    JOIN stored_class_totals USING (class_id)
    JOIN stored_exponents USING (class_id)
    CROSS JOIN echo_settings
),
_counts AS (
    SELECT
        class_id,
        count(*) FILTER (NOT d.member AND d.score > echo) AS nb,
        count(*) FILTER (d.member AND d.score < echo) AS bs,
        count(*) FILTER (d.member AND d.score > echo) AS bl
    FROM stored_distributions d
    JOIN _echoes USING (class_id)
    GROUP BY class_id
)
SELECT
    label,
    top_down,
    bottom_up,
    echo,
    CASE WHEN calibrated THEN equation_6(coalesce(nb, 0), bs, bl, cn, cl) ELSE 1 END AS f,
    echo * f AS score
FROM _echoes
JOIN stored_classes USING (class_id)
LEFT JOIN _counts USING (class_id)
CROSS JOIN echo_settings
WHERE echo > 0
ORDER BY score DESC, echo DESC, label;
COMMENT ON MACRO TABLE echo IS 'Every class that a text reaches, best first, with score S = echo * f. It stops at S: this is what predict gives for classic, but not for ranked. There top_down, bottom_up and echo are the ranker''s input, f and score are not used, and the answer comes from classify.';
