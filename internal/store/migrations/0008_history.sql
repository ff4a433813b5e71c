-- Sums over five minutes, and after a day over an hour. A row without a backend counts runs, and any other counts
-- calls. Those of all negative owners add up to everybody's. The last columns count calls by their time.
CREATE TABLE audit_totals (
    owner        BIGINT NOT NULL,
    bucket       BIGINT NOT NULL,
    backend      TEXT NOT NULL,
    count        BIGINT NOT NULL,
    failed       BIGINT NOT NULL,
    held         BIGINT NOT NULL,
    tool_bytes   BIGINT NOT NULL DEFAULT 0,
    answer_bytes BIGINT NOT NULL DEFAULT 0,
    duration_ms  BIGINT NOT NULL DEFAULT 0,
    took_0       BIGINT NOT NULL DEFAULT 0,
    took_1       BIGINT NOT NULL DEFAULT 0,
    took_2       BIGINT NOT NULL DEFAULT 0,
    took_3       BIGINT NOT NULL DEFAULT 0,
    took_4       BIGINT NOT NULL DEFAULT 0,
    took_5       BIGINT NOT NULL DEFAULT 0,
    took_6       BIGINT NOT NULL DEFAULT 0,
    took_7       BIGINT NOT NULL DEFAULT 0,
    took_8       BIGINT NOT NULL DEFAULT 0,
    took_9       BIGINT NOT NULL DEFAULT 0,
    took_10      BIGINT NOT NULL DEFAULT 0,
    took_11      BIGINT NOT NULL DEFAULT 0,
    took_12      BIGINT NOT NULL DEFAULT 0,
    took_13      BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (owner, bucket, backend)
) {clustered};

-- The runs of 32 days are counted, and those older than 26 hours by the hour.
INSERT INTO audit_totals (owner, bucket, backend, count, failed, held)
SELECT owner, bucket, '', SUM(runs), SUM(CASE status WHEN 'error' THEN runs ELSE 0 END),
    SUM(CASE status WHEN 'approval_required' THEN runs ELSE 0 END)
FROM (SELECT owner, status, CASE count WHEN 0 THEN 1 ELSE count END AS runs,
    started - started % CASE WHEN started < {now} - 93600000000 THEN 3600000000 ELSE 300000000 END AS bucket
    FROM audit_runs WHERE status IN ('ok', 'error', 'approval_required') AND started > {now} - 2764800000000) counted
GROUP BY owner, bucket;
INSERT INTO audit_totals (owner, bucket, backend, count, failed, held)
SELECT -1, bucket, '', SUM(count), SUM(failed), SUM(held) FROM audit_totals GROUP BY bucket;
CREATE INDEX audit_totals_bucket ON audit_totals (bucket);
CREATE INDEX audit_totals_fine ON audit_totals (bucket) WHERE bucket % 3600000000 <> 0;

-- These come last, since they keep running servers from the trail until the migration ends.
-- original is what the owner needs beside the masked script to run it again. Earlier rows have none.
-- tool_bytes are the results that the script received, and answer_bytes what it gave back.
ALTER TABLE audit_runs ADD COLUMN original {bytes};
ALTER TABLE audit_runs ADD COLUMN tool_bytes BIGINT NOT NULL DEFAULT 0;
ALTER TABLE audit_runs ADD COLUMN answer_bytes BIGINT NOT NULL DEFAULT 0;
-- approval is the last one that was asked for the call, and why is sealed.
ALTER TABLE audit_calls ADD COLUMN backend TEXT NOT NULL DEFAULT '';
ALTER TABLE audit_calls ADD COLUMN approval TEXT NOT NULL DEFAULT '';
ALTER TABLE audit_calls ADD COLUMN why {bytes};
CREATE INDEX audit_events_run ON audit_events (run, started) WHERE run <> '';
