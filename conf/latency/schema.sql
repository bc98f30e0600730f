-- A declared stream that no pump writes to is the input. A column takes the field of its name, or its PATH.
CREATE STREAM "SOURCE_SQL_STREAM_001" ("ts" VARCHAR(32), "ts_aggr" VARCHAR(32), "status" INTEGER PATH '$.http.status');
