[STREAM_TASK]
    name window
    exec CREATE STREAM rows WITH (tag='rows') AS SELECT COUNT(*) AS records, MIN(seq) FROM TAG:'app' WINDOW TUMBLING (1 SECOND);
