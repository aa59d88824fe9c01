-- What analysts query beside the stored tables. Each statement is made when a query first names it.

-- Gives each metre of lane to one row: the newest that saw enough of it, or else the newest. Surveys need not end at
-- the same places, so rows are cut wherever any of them ends. A row comes back once for each unbroken piece that it
-- kept, which is `share` of it.
CREATE MACRO newest(source, enough) AS TABLE
WITH ranked AS MATERIALIZED (
    SELECT *, row_number() OVER (
        ORDER BY coverage >= enough DESC,
            if(survey_date <= current_date + 1, survey_date, NULL) DESC NULLS LAST,  -- a day to come is a slip
            round(coverage, 2) DESC, survey_id DESC
    ) AS rank
    FROM query_table(source)
), ends AS MATERIALIZED (
    SELECT rank, at_m, dense_rank() OVER (ORDER BY route, direction, lane, at_m) AS cut
    FROM (SELECT rank, route, direction, lane, unnest([from_m, to_m]) AS at_m FROM ranked)
), cuts AS (
    SELECT cut, at_m, lead(at_m) OVER (ORDER BY cut) AS next_m FROM (SELECT DISTINCT cut, at_m FROM ends)
), winners AS (
    SELECT cut, min(rank) AS rank
    FROM (SELECT rank, unnest(range(min(cut), max(cut))) AS cut FROM ends GROUP BY rank) GROUP BY cut
), kept AS (
    SELECT rank, min(at_m) AS kept_from_m, max(next_m) AS kept_to_m, kept_to_m - kept_from_m AS kept_m
    FROM (SELECT *, cut - row_number() OVER (PARTITION BY rank ORDER BY cut) AS piece FROM winners)
    JOIN cuts USING (cut) GROUP BY rank, piece
)
SELECT ranked.* EXCLUDE (rank), kept_m / 1000 AS lane_km, round(kept_m / (to_m - from_m), 9) AS share,
    kept_from_m, kept_to_m
FROM ranked JOIN kept USING (rank)
WHERE kept_m > 0.2 * (to_m - from_m);  -- an old score does not live on in a sliver

-- Ends and extents are those of the piece kept, so that a plain sum counts each metre once.
CREATE MACRO latest(source) AS TABLE
WITH counting AS (FROM query_table(source) WHERE is_accepted(survey_id))
SELECT COLUMNS(lambda name: name NOT SIMILAR TO '.*_m2|.*_length_m|.*slabs|.*_(low|medium|high)_(m|count)'),
    share * COLUMNS('_m2$|_length_m$|slabs$|_(low|medium|high)_(m|count)$')
FROM (
    SELECT * EXCLUDE (kept_from_m, kept_to_m) REPLACE (kept_from_m AS from_m, kept_to_m AS to_m)
    FROM newest(counting, min_coverage())
);

-- Units that version 0.2 scored have no pci_basis, and a pci only where they were inspected.
CREATE VIEW latest_units AS
SELECT * REPLACE (
    coalesce(pci, crack_pci) AS pci, coalesce(pci_rating, rating) AS rating,
    coalesce(pci_rating, rating) AS pci_rating,
    coalesce(pci_basis, CASE WHEN pci IS NOT NULL THEN 'inspected' WHEN crack_pci IS NOT NULL THEN 'images' END)
        AS pci_basis
)
FROM latest(units);

CREATE VIEW latest_hpms AS FROM latest(hpms);

CREATE VIEW latest_distresses AS
SELECT u.section_id, u.route, u.direction, u.lane, u.from_m, u.to_m, u.survey_date,
    d.* REPLACE (quantity * share AS quantity), u.share
FROM distresses d JOIN latest_units u USING (survey_id, unit_id);

-- Cracks, regions or slabs, each with the piece of unit that holds its middle.
CREATE MACRO in_latest_units(source) AS TABLE
FROM query_table(source) c SEMI JOIN latest_units u ON c.survey_id = u.survey_id AND c.unit_id = u.unit_id
    AND (u.share = 1 OR (c.from_m + c.to_m) / 2 BETWEEN u.from_m AND u.to_m);

CREATE VIEW latest_cracks AS FROM in_latest_units(cracks);

CREATE VIEW latest_regions AS FROM in_latest_units(regions);

CREATE VIEW latest_slabs AS FROM in_latest_units(slabs);

-- Each picture, with the unit that holds its middle.
CREATE VIEW latest_frames AS
WITH placed AS (
    SELECT i.survey_id, image, status, i.reason, unit_id, route, direction, lane, camera, crack_length_m,
        if(measure_falls, s.to_m - (middle_m - along_from_m), s.from_m + (middle_m - along_from_m)) AS from_m,
        ('POINT (' || longitude || ' ' || latitude || ')')::GEOMETRY AS geometry
    FROM (SELECT *, along_m + length_m / 2 AS middle_m FROM images WHERE status != 'duplicate') i
    ASOF JOIN stretches s ON i.survey_id = s.survey_id AND middle_m >= along_from_m
    WHERE counted
), as_lengths AS (
    SELECT *, from_m AS to_m FROM placed
)
SELECT * EXCLUDE (to_m) RENAME (from_m AS chainage_m) FROM in_latest_units(as_lengths);

-- Agencies number their sections afresh on each street, so a section is known by its route too.
CREATE VIEW agency_sections AS
SELECT section_id, route, min(name) AS name, min(branch_id) AS branch_id, min(network_id) AS network_id
FROM agency_road WHERE section_id IS NOT NULL GROUP BY ALL;

-- Rolled up from the units, because several surveys may each answer for a part of one section. On the agency's road
-- a section is as long as the agency says, driven or not: the spans that surveys entered, and any other of its rows.
CREATE VIEW latest_sections AS
WITH u AS MATERIALIZED (
    FROM latest_units
), entered AS MATERIALIZED (
    SELECT DISTINCT section_id, route, direction, lane, from_m, to_m FROM sections SEMI JOIN agency_road USING (route)
    WHERE is_accepted(survey_id)
), not_entered AS (
    SELECT section_id, route, direction, lane, a.from_m, a.to_m
    FROM agency_road a JOIN entered e USING (section_id, route)
    GROUP BY ALL HAVING NOT bool_or(a.from_m < e.to_m AND e.from_m < a.to_m)
), whole AS (
    SELECT section_id, route, direction, lane, min(from_m) AS first_m, max(to_m) AS last_m,
        sum(to_m - from_m) AS whole_m
    FROM (FROM entered UNION ALL FROM not_entered) GROUP BY ALL
), totals AS (
    SELECT section_id, route, direction, lane,
        least(min(from_m), min(first_m)) AS from_m, greatest(max(to_m), max(last_m)) AS to_m,
        min(district) AS district, min(road_class) AS road_class, mode(surface ORDER BY surface) AS surface,
        mode(pavement ORDER BY pavement) AS pavement, median(crack_spacing_m) AS crack_spacing_m,
        min(survey_date) AS first_date, max(survey_date) AS survey_date, count(*) AS unit_count,
        sum(lane_km) AS lane_km, coalesce(sum(lane_km) FILTER (crack_pci IS NOT NULL), 0) AS scored_lane_km,
        sum(area_m2) * greatest(min(whole_m) / sum(to_m - from_m), 1) AS area_m2,
        sum(coverage * (to_m - from_m)) / greatest(min(whole_m), sum(to_m - from_m)) AS coverage,
        round(sum(crack_pci * area_m2) / sum(area_m2) FILTER (crack_pci IS NOT NULL), 1) AS crack_pci,
        round(sum(pci * area_m2) / sum(area_m2) FILTER (pci IS NOT NULL), 1) AS pci,
        min(pci_basis) AS pci_basis,  -- 'images' sorts before 'inspected'
        min(pci) AS worst_unit_pci,
        CASE WHEN worst_unit_pci IS NULL THEN arg_max(reason, (coverage, from_m)) END AS reason,
        sum(COLUMNS('^(crack_length_m|wheel_path_fatigue_m2|.*slabs|.*_(low|medium|high)_(m|m2|count))$'))
    FROM u LEFT JOIN whole USING (section_id, route, direction, lane) GROUP BY section_id, route, direction, lane
), deducts AS (
    -- Version 0.2 wrote pci_distresses only for the units that were inspected.
    FROM pci_distresses UNION ALL BY NAME FROM distresses ANTI JOIN pci_distresses USING (survey_id, unit_id)
), causes AS (
    SELECT section_id, route, direction, lane, arg_max(distress, (points, distress)) AS main_distress
    FROM (
        SELECT section_id, route, direction, lane, distress, sum(deduct * area_m2) AS points
        FROM deducts JOIN u USING (survey_id, unit_id) WHERE deduct > 0 GROUP BY ALL
    ) GROUP BY ALL
)
SELECT section_id, name, route, direction, lane, from_m, to_m, pci, rating_of(pci) AS rating, crack_pci,
    main_distress, totals.* EXCLUDE (section_id, route, direction, lane, from_m, to_m, pci, crack_pci),
    rating_of(pci) AS pci_rating
FROM totals LEFT JOIN causes USING (section_id, route, direction, lane) LEFT JOIN agency_sections USING (section_id, route);

-- Sealing pays on open cracks of 5 to 25 mm that are not fatigue (NCHRP Report 784), and not on a road that has failed.
CREATE VIEW unit_work AS
WITH u AS MATERIALIZED (
    FROM latest_units
), items AS (
    SELECT u.*, kind, in_wheel_path,
        CASE WHEN width_to_mm <= 5 THEN 'too narrow' WHEN width_from_mm >= 25 THEN 'too wide'
            WHEN alligator_low_m2 + alligator_medium_m2 + alligator_high_m2 >= seen_area_m2 / 10 OR pci < 40 THEN 'too broken'
            ELSE 'seal' END AS work,
        width_from_mm, width_to_mm, length_m * share AS length_m, NULL::DOUBLE AS fatigue_m2
    FROM crack_widths JOIN u USING (survey_id, unit_id) WHERE NOT sealed AND kind NOT IN ('alligator', 'patch')
    UNION ALL
    SELECT *, 'alligator', true, 'fatigue', NULL, NULL, NULL, wheel_path_fatigue_m2
    FROM u WHERE wheel_path_fatigue_m2 > 0
)
SELECT unit_id, section_id, route, direction, lane, district, surface, work, kind, in_wheel_path,
    width_from_mm, width_to_mm, from_m, to_m, length_m, fatigue_m2 AS area_m2,
    NOT contains(coalesce(flags, ''), 'widths_unreliable') AS widths_reliable
FROM items;

CREATE VIEW work_list AS
SELECT section_id, route, direction, lane, district, surface, work, width_from_mm, width_to_mm,
    min(from_m) AS from_m, max(to_m) AS to_m, sum(length_m) AS length_m, sum(area_m2) AS area_m2,
    bool_and(widths_reliable) AS widths_reliable
FROM unit_work GROUP BY ALL;

-- Runs of units that the newest survey of them saw too little of, whatever older ones saw.
CREATE VIEW drive_again AS
WITH counting AS (
    FROM units WHERE is_accepted(survey_id)
), marked AS (
    SELECT *, coalesce(kept_from_m > 0.01 + lag(kept_to_m) OVER lane_order, true) AS starts_run
    FROM newest(counting, 0) WHERE coverage < min_coverage()
    WINDOW lane_order AS (PARTITION BY survey_id, route, direction, lane ORDER BY kept_from_m)
), numbered AS MATERIALIZED (
    SELECT *, sum(starts_run::INT) OVER (ORDER BY survey_id, route, direction, lane, kept_from_m) AS run FROM marked
), rejected AS (
    SELECT run, mode(split_part(i.reason, ':', 1) ORDER BY i.reason) AS cause, sum(length_m) AS rejected_m
    FROM numbered u JOIN images i ON u.survey_id = i.survey_id AND along_m < along_to_m AND along_m + length_m > along_from_m
    WHERE status = 'rejected' GROUP BY run
), pictured AS (
    SELECT run, sum(s.to_m - s.from_m) AS pictured_m
    FROM numbered JOIN stretches s USING (survey_id, unit_id) WHERE s.coverage > 0 GROUP BY run
)
SELECT route, direction, lane, min(kept_from_m) AS from_m, max(kept_to_m) AS to_m, sum(lane_km) AS lane_km,
    sum(coverage * lane_km) / sum(lane_km) AS coverage, survey_id, survey_date,
    coalesce(nullif(concat_ws(', and ', 'pictures rejected: ' || min(cause),
        CASE WHEN bool_or(contains(flags, 'excluded')) THEN 'excluded by a reviewer'
            WHEN list_sum([min(rejected_m), min(pictured_m), 0]) < 0.9 * sum(numbered.to_m - numbered.from_m)
            THEN 'no pictures of part of it' END
    ), ''), 'part of the lane was hidden, or out of the picture') AS cause
FROM numbered LEFT JOIN rejected USING (run) LEFT JOIN pictured USING (run)
GROUP BY survey_id, survey_date, route, direction, lane, run;

-- The agency's road that no survey has reached in either direction. Each end opens or closes road, or a unit.
CREATE VIEW never_driven AS
WITH ends AS (
    SELECT route, unnest([least(from_m, to_m), greatest(from_m, to_m)]) AS at_m, unnest([1, -1]) AS road, 0 AS unit
    FROM agency_road
    UNION ALL
    SELECT route, unnest([from_m, to_m]), 0, unnest([1, -1]) FROM units WHERE is_accepted(survey_id)
), states AS (
    SELECT route, at_m, sum(sum(road)) OVER along > 0 AND sum(sum(unit)) OVER along = 0 AS missed
    FROM ends GROUP BY route, at_m WINDOW along AS (PARTITION BY route ORDER BY at_m)
), turns AS (
    FROM states QUALIFY missed IS DISTINCT FROM lag(missed) OVER (PARTITION BY route ORDER BY at_m)
)
SELECT route, at_m AS from_m, lead(at_m) OVER (PARTITION BY route ORDER BY at_m) AS to_m, (to_m - from_m) / 1000 AS km
FROM turns QUALIFY missed AND km > 0.005;

-- Only a sample that was drawn at random, and checked to its end, can pass or fail a delivery.
CREATE VIEW audits AS
WITH totals AS (
    SELECT audit, chosen, population, count(*) AS queued, count(outcome) AS checked,
        count(*) FILTER (outcome = 'corrected') AS corrected, round(checked / population, 4) AS share_checked,
        round(avg(machine_pci - pci), 1) AS bias, round(avg((abs(machine_pci - pci) <= audit_points)::INT), 4) AS share_within,
        audit_points, audit_share, audit_bias_points, max(made_at) AS last_checked_at
    FROM audit_units GROUP BY audit, chosen, population, audit_points, audit_share, audit_bias_points
)
SELECT *, CASE WHEN chosen = 'sample' AND checked = queued THEN
    if(share_within >= audit_share AND abs(bias) <= audit_bias_points, 'pass', 'fail') END AS verdict
FROM totals;
