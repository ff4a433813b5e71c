-- Times are microseconds since 1970. An owner is a hash of user_name, which may be too long for an index.
-- {bytes} and {serial} stand for each database's own types.

CREATE TABLE secrets (
    id        {bytes} NOT NULL PRIMARY KEY,
    owner     BIGINT NOT NULL,
    user_name TEXT NOT NULL,
    backend   TEXT NOT NULL,
    kind      TEXT NOT NULL,
    sealed    {bytes},
    updated   BIGINT NOT NULL,
    expires   BIGINT NOT NULL
);
CREATE INDEX secrets_owner ON secrets (owner);
CREATE INDEX secrets_expires ON secrets (expires);

CREATE TABLE locks (
    id      {bytes} NOT NULL PRIMARY KEY,
    holder  TEXT NOT NULL,
    expires BIGINT NOT NULL
);

CREATE TABLE paused_runs (
    id        TEXT NOT NULL PRIMARY KEY,
    owner     BIGINT NOT NULL,
    user_name TEXT NOT NULL,
    state     TEXT NOT NULL,
    epoch     BIGINT NOT NULL,
    lease_end BIGINT NOT NULL,
    created   BIGINT NOT NULL,
    expires   BIGINT NOT NULL,
    answer    {bytes}
);
CREATE INDEX paused_runs_owner ON paused_runs (owner, state);
CREATE INDEX paused_runs_expires ON paused_runs (expires);

CREATE TABLE journals (
    seq   {serial},
    run   TEXT NOT NULL REFERENCES paused_runs ON DELETE CASCADE,
    chunk {bytes} NOT NULL
);
CREATE INDEX journals_run ON journals (run, seq);

CREATE TABLE approvals (
    seq        {serial},
    id         TEXT NOT NULL UNIQUE,
    run        TEXT NOT NULL REFERENCES paused_runs ON DELETE CASCADE,
    user_name  TEXT NOT NULL,
    name       TEXT NOT NULL,
    backend    TEXT NOT NULL,
    tool       TEXT NOT NULL,
    separate   BOOLEAN NOT NULL,
    decision   TEXT NOT NULL,
    for_run    BOOLEAN NOT NULL,
    decided_by TEXT NOT NULL,
    created    BIGINT NOT NULL,
    expires    BIGINT NOT NULL,
    details    {bytes}
);
CREATE INDEX approvals_run ON approvals (run, seq);
CREATE INDEX approvals_decision ON approvals (decision, seq);

CREATE TABLE audit_runs (
    id           TEXT NOT NULL PRIMARY KEY,
    owner        BIGINT NOT NULL,
    user_name    TEXT NOT NULL,
    started      BIGINT NOT NULL,
    revision     BIGINT NOT NULL,
    status       TEXT NOT NULL,
    code         TEXT NOT NULL,
    duration_ms  BIGINT NOT NULL,
    fuel         BIGINT NOT NULL,
    memory_bytes BIGINT NOT NULL,
    call_count   BIGINT NOT NULL,
    script       {bytes},
    message      {bytes},
    recording    {bytes}
);
CREATE INDEX audit_runs_started ON audit_runs (started);
CREATE INDEX audit_runs_owner ON audit_runs (owner, started);

CREATE TABLE audit_calls (
    run          TEXT NOT NULL,
    place        BIGINT NOT NULL,
    user_name    TEXT NOT NULL,
    started      BIGINT NOT NULL,
    revision     BIGINT NOT NULL,
    tool         TEXT NOT NULL,
    via          TEXT NOT NULL,
    access       TEXT NOT NULL,
    status       TEXT NOT NULL,
    code         TEXT NOT NULL,
    duration_ms  BIGINT NOT NULL,
    result_bytes BIGINT NOT NULL,
    arguments    {bytes},
    PRIMARY KEY (run, place)
);
CREATE INDEX audit_calls_started ON audit_calls (started);

CREATE TABLE audit_events (
    id        TEXT NOT NULL PRIMARY KEY,
    owner     BIGINT NOT NULL,
    user_name TEXT NOT NULL,
    started   BIGINT NOT NULL,
    action    TEXT NOT NULL,
    subject   TEXT NOT NULL,
    run       TEXT NOT NULL
);
CREATE INDEX audit_events_started ON audit_events (started);
CREATE INDEX audit_events_owner ON audit_events (owner, started);
