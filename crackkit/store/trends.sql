-- Change over the years. Surveys need not cut the same units or drive the same part of a section, so every year is
-- read off at the same places: the middles of the latest units.

CREATE MACRO first_point(line) AS string_split(regexp_extract(line::VARCHAR, '[^( ]+ [^(, ]+,')[:-2], ' ')::DOUBLE[];

-- Without chainage each drive counts from its own start, so equal measures may lie in different places.
CREATE MACRO start_within(line, other, metres) AS CASE WHEN line::VARCHAR != other::VARCHAR THEN 111200 * list_distance(
    [(first_point(line)[1] - first_point(other)[1]) * cos(radians(first_point(line)[2])), first_point(line)[2]],
    [0, first_point(other)[2]]
) < metres ELSE true END;

CREATE VIEW unit_years AS
WITH places AS (
    SELECT unit_id, section_id, route, direction, lane, from_m, to_m, lane_km, area_m2, (from_m + to_m) / 2 AS at_m,
        floor(at_m / 100)::BIGINT AS cell, geometry AS latest_line, (to_m - from_m) / share AS whole_m
    FROM latest_units
), scored AS (
    -- Joined by cells of 100 m, as a join on the ranges alone would try every pair on a route.
    SELECT route, direction, lane, from_m AS start_m, to_m AS end_m, survey_id, survey_date, coverage, crack_pci, geometry,
        coalesce(units.pci, crack_pci) AS pci, coalesce(pci_basis = 'inspected', units.pci IS NOT NULL) AS inspected,
        unnest(range(floor(from_m / 100)::BIGINT, floor(to_m / 100)::BIGINT + 1)) AS cell
    FROM units WHERE is_accepted(survey_id) AND crack_pci IS NOT NULL AND survey_date <= current_date + 1
)
SELECT unit_id, section_id, route, direction, lane, from_m, to_m, lane_km, area_m2, year(survey_date) AS year,
    survey_id, survey_date, pci, crack_pci, inspected
FROM places JOIN scored USING (route, direction, lane, cell)
WHERE start_m <= at_m AND at_m < end_m AND start_within(geometry, latest_line, 50 + greatest(whole_m, end_m - start_m))
QUALIFY row_number() OVER (
    PARTITION BY route, direction, lane, from_m, year(survey_date) ORDER BY survey_date DESC, coverage DESC, survey_id DESC
) = 1;

-- Each row of recorded work, with every route of its section unless it names one.
CREATE VIEW section_work AS
SELECT section_id, s.route, date, treatment
FROM recorded_work w JOIN (SELECT DISTINCT section_id, route FROM sections) s USING (section_id)
WHERE coalesce(w.route = s.route, true) AND date <= current_date;

CREATE VIEW section_trends AS
WITH last_work AS (
    SELECT section_id, route, max(date) AS work_date, arg_max(treatment, (date, treatment)) AS work
    FROM section_work GROUP BY ALL
), one_model AS (
    -- What another model made of the road is no change in the road.
    SELECT * FROM unit_years JOIN (SELECT survey_id, model_sha256 FROM runs) USING (survey_id)
    QUALIFY model_sha256 = arg_max(model_sha256, year) OVER (PARTITION BY route, direction, lane, from_m)
), series AS MATERIALIZED (
    -- An inspection lowers pci whatever the road did, so where only some years had one, the cracks are compared.
    SELECT *, if(bool_and(inspected) OVER place = bool_or(inspected) OVER place, pci, crack_pci) AS score,
        year = max(year) OVER (PARTITION BY section_id, route, direction, lane) AS newest,
        epoch(survey_date) / 86400 / 365.25 AS years
    FROM one_model LEFT JOIN last_work USING (section_id, route)
    WINDOW place AS (PARTITION BY route, direction, lane, from_m)
), centred AS (
    SELECT *, years - avg(years) OVER place AS dt, score - avg(score) OVER place AS dp,
        max(years) OVER place - min(years) OVER place AS span
    FROM series WHERE coalesce(survey_date >= work_date, true)
    WINDOW place AS (PARTITION BY route, direction, lane, from_m)
), slopes AS (
    -- Over less than half a year, the noise of a survey would pass for a steep fall.
    SELECT section_id, route, direction, lane,
        round(-sum(area_m2 * dt * dp) / sum(area_m2 * dt * dt), 1) + 0 AS points_lost_a_year
    FROM centred WHERE span >= 0.5 GROUP BY ALL
), pairs AS (
    SELECT *, lag(score) OVER place AS was, lag(survey_date) OVER place AS was_date
    FROM series WINDOW place AS (PARTITION BY route, direction, lane, from_m ORDER BY year)
), changes AS (
    SELECT section_id, route, direction, lane, sum(lane_km) AS compared_lane_km, max(was_date) AS before_date,
        round(sum(was * area_m2) / sum(area_m2), 1) AS before_pci, round(sum(score * area_m2) / sum(area_m2), 1) AS after_pci
    FROM pairs WHERE newest AND was IS NOT NULL GROUP BY ALL
), now AS (
    SELECT section_id, route, direction, lane, max(survey_date) AS survey_date, any_value(work_date) AS work_date,
        any_value(work) AS work
    FROM series GROUP BY ALL
)
SELECT section_id, name, route, direction, lane, points_lost_a_year, before_date, before_pci, survey_date, after_pci,
    round(after_pci - before_pci, 1) AS change, compared_lane_km, work_date, work
FROM now LEFT JOIN slopes USING (section_id, route, direction, lane) LEFT JOIN changes USING (section_id, route, direction, lane)
LEFT JOIN agency_sections USING (section_id, route);

CREATE VIEW section_years AS
WITH years AS (
    SELECT section_id, route, direction, lane, year, max(survey_date) AS survey_date, sum(lane_km) AS lane_km,
        round(sum(pci * area_m2) / sum(area_m2), 1) AS pci, round(sum(crack_pci * area_m2) / sum(area_m2), 1) AS crack_pci
    FROM unit_years GROUP BY ALL
), spans AS (
    SELECT *, lag(survey_date) OVER (PARTITION BY section_id, route, direction, lane ORDER BY year) AS since FROM years
)
SELECT y.section_id, t.name, y.route, y.direction, y.lane, year, y.survey_date, pci, rating_of(pci) AS rating, crack_pci,
    lane_km, (
        SELECT string_agg(treatment, ', ' ORDER BY date) FROM section_work w
        WHERE w.section_id = y.section_id AND w.route = y.route AND date >= since AND date <= y.survey_date
    ) AS work, points_lost_a_year
FROM spans y JOIN section_trends t USING (section_id, route, direction, lane);
