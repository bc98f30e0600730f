-- Requests by the minute in which they happened. ROWTIME closes the window, so a late request makes a second row.
--
--   lagline query conf/windows/tumbling.sql --input conf/windows/sample.jsonl --rowtime time

CREATE STREAM "REQUESTS" ("happened" TIMESTAMP, "service" VARCHAR(32), "duration_ms" INTEGER);

CREATE PUMP "COUNT_REQUESTS" AS INSERT INTO "BY_MINUTE" ("service", "minute", "requests", "closed")
SELECT STREAM "service", FLOOR("happened" TO MINUTE), COUNT(*), ROWTIME
FROM "REQUESTS" AS r
GROUP BY "service", FLOOR("happened" TO MINUTE), STEP(r.ROWTIME BY INTERVAL '1' MINUTE);
