-- Sums, counts, minimums and maximums can be combined later. An average cannot, so pass on its sum and count.
CREATE STREAM "LOGS" ("service" VARCHAR(64), "status" INTEGER);

CREATE PUMP "COUNT_SHARE" AS INSERT INTO "PARTIAL" ("minute", "service", "requests", "errors")
SELECT STREAM STEP(s.ROWTIME BY INTERVAL '1' MINUTE), s."service", COUNT(*), SUM(CASE WHEN s."status" >= 500 THEN 1 ELSE 0 END)
FROM "LOGS" AS s
GROUP BY s."service", STEP(s.ROWTIME BY INTERVAL '1' MINUTE);
