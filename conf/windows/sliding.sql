-- Each request beside its service's slowest of the last minute, and the mean of its last three.
--
--   lagline query conf/windows/sliding.sql --input conf/windows/sample.jsonl --rowtime time

CREATE STREAM "REQUESTS" ("happened" TIMESTAMP, "service" VARCHAR(32), "duration_ms" INTEGER);

CREATE PUMP "COMPARE_REQUESTS" AS INSERT INTO "IN_CONTEXT" ("service", "duration_ms", "slowest", "mean")
SELECT STREAM "service", "duration_ms", MAX("duration_ms") OVER last_minute, AVG("duration_ms") OVER last_three
FROM "REQUESTS"
WINDOW last_minute AS (PARTITION BY "service" RANGE INTERVAL '1' MINUTE PRECEDING),
       last_three AS (PARTITION BY "service" ROWS 2 PRECEDING);
