-- Requests by the minute in which they happened. Each key's window opens with its first row, so late ones still fit.
--
--   lagline query conf/windows/stagger.sql --input conf/windows/sample.jsonl --rowtime time

CREATE STREAM "REQUESTS" ("happened" TIMESTAMP, "service" VARCHAR(32), "duration_ms" INTEGER);

CREATE PUMP "COUNT_REQUESTS" AS INSERT INTO "BY_MINUTE" ("service", "minute", "requests", "closed")
SELECT STREAM "service", FLOOR("happened" TO MINUTE), COUNT(*), ROWTIME
FROM "REQUESTS"
WINDOWED BY STAGGER (PARTITION BY "service", FLOOR("happened" TO MINUTE) RANGE INTERVAL '1' MINUTE);
