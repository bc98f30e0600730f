-- The workers' rows for one minute come at slightly different times, so each total waits a while from the first.
CREATE STREAM "PARTIAL" ("minute" TIMESTAMP, "service" VARCHAR(64), "requests" BIGINT, "errors" BIGINT);

CREATE PUMP "ADD_UP" AS INSERT INTO "TOTAL" ("minute", "service", "requests", "errors")
SELECT STREAM "minute", "service", SUM("requests"), SUM("errors")
FROM "PARTIAL"
WINDOWED BY STAGGER (PARTITION BY "minute", "service" RANGE INTERVAL '30' SECOND);
