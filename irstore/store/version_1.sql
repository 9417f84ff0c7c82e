CREATE TABLE packs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind INTEGER NOT NULL,
    data BLOB NOT NULL
);
CREATE TABLE objects (
    id BLOB PRIMARY KEY,
    pack INTEGER NOT NULL,
    start INTEGER NOT NULL,
    size INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TABLE roots (
    id BLOB PRIMARY KEY,
    used_at REAL NOT NULL
) WITHOUT ROWID;
CREATE TABLE last_collection (
    bytes INTEGER NOT NULL
);
CREATE TABLE kept_modules (
    hash TEXT NOT NULL,
    name TEXT UNIQUE,
    input TEXT NOT NULL,
    added_at TEXT NOT NULL,
    functions INTEGER NOT NULL,
    ops INTEGER NOT NULL
);
CREATE TABLE run_log (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    started_at TEXT NOT NULL,
    command TEXT NOT NULL,
    input TEXT NOT NULL,
    pipeline TEXT NOT NULL,
    code TEXT NOT NULL,
    input_hash TEXT,
    output_hash TEXT,
    seconds REAL NOT NULL,
    regions INTEGER NOT NULL,
    regions_reused INTEGER NOT NULL,
    rewrites INTEGER NOT NULL,
    listing INTEGER,
    note TEXT
);
CREATE INDEX run_log_by_input ON run_log (input);
CREATE TABLE listing_parts (
    listing INTEGER NOT NULL,
    position INTEGER NOT NULL,
    part INTEGER NOT NULL,
    line INTEGER,
    PRIMARY KEY (listing, position)
) WITHOUT ROWID;
CREATE TABLE part_members (
    part INTEGER NOT NULL,
    position INTEGER NOT NULL,
    line INTEGER NOT NULL,
    scope TEXT NOT NULL,
    symbol TEXT,
    op TEXT NOT NULL,
    regions INTEGER NOT NULL,
    input_hash BLOB NOT NULL,
    output_hash BLOB,
    ops_before INTEGER,
    ops_after INTEGER,
    rewrites INTEGER NOT NULL,
    census TEXT NOT NULL,
    trace INTEGER,
    PRIMARY KEY (part, position)
) WITHOUT ROWID;
CREATE TABLE step_kinds (
    id INTEGER PRIMARY KEY,
    pass TEXT NOT NULL,
    rewrite TEXT NOT NULL,
    op TEXT NOT NULL,
    change TEXT NOT NULL
);
CREATE TABLE known_rewrites (
    pass TEXT NOT NULL,
    rewrite TEXT NOT NULL,
    PRIMARY KEY (pass, rewrite)
) WITHOUT ROWID;
CREATE TABLE trace_steps (
    trace INTEGER NOT NULL,
    step INTEGER NOT NULL,
    kind INTEGER NOT NULL,
    line INTEGER NOT NULL,
    loc TEXT,
    PRIMARY KEY (trace, step)
) WITHOUT ROWID;
CREATE TABLE misses (
    run INTEGER NOT NULL,
    position INTEGER NOT NULL,
    cause TEXT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (run, position)
) WITHOUT ROWID;
CREATE TABLE computed_steps (
    run INTEGER NOT NULL,
    position INTEGER NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    PRIMARY KEY (run, position, first)
) WITHOUT ROWID;
CREATE TABLE run_warnings (
    run INTEGER NOT NULL,
    message TEXT NOT NULL
);
CREATE TABLE pass_times (
    run INTEGER NOT NULL,
    pass TEXT NOT NULL,
    seconds REAL NOT NULL,
    PRIMARY KEY (run, pass)
) WITHOUT ROWID;
CREATE VIEW functions AS
SELECT r.id AS run_id, m.symbol, m.scope, m.op, p.line + m.line AS line,
       lower(hex(m.input_hash)) AS input_hash, nullif(lower(hex(m.output_hash)), '') AS output_hash,
       m.ops_before, m.ops_after, m.rewrites, x.run IS NULL AS reused, x.cause, x.reason,
       p.position + m.position AS position
FROM run_log r
CROSS JOIN listing_parts p ON p.listing = r.listing
CROSS JOIN part_members m ON m.part = p.part
LEFT JOIN misses x ON x.run = r.id AND x.position = p.position + m.position
WHERE m.regions > 0;
CREATE VIEW runs AS
SELECT id, started_at, input, pipeline, input_hash, output_hash, seconds, regions, regions_reused,
       rewrites, command, note
FROM run_log;
CREATE VIEW rewrites AS
SELECT r.id AS run_id, m.symbol, s.step, k.pass, k.rewrite, k.op,
       NOT EXISTS (
           SELECT 1 FROM computed_steps c
           WHERE c.run = r.id AND c.position = p.position + m.position AND s.step BETWEEN c.first AND c.last
       ) AS cached,
       coalesce(s.loc, r.input || ':' || (p.line + m.line + s.line), r.input) AS location,
       p.line + m.line + s.line AS line, s.loc, m.scope, p.position + m.position AS position
FROM run_log r
CROSS JOIN listing_parts p ON p.listing = r.listing
CROSS JOIN part_members m ON m.part = p.part
CROSS JOIN trace_steps s ON s.trace = m.trace
CROSS JOIN step_kinds k ON k.id = s.kind;
CREATE VIEW passes AS
SELECT r.id AS run_id, j.key AS pass, j.value AS code,
       coalesce((SELECT seconds FROM pass_times t WHERE t.run = r.id AND t.pass = j.key), 0.0) AS seconds,
       (SELECT count(*) FROM rewrites w WHERE w.run_id = r.id AND w.pass = j.key) AS rewrites
FROM run_log r, json_each(r.code) j
WHERE r.command = 'run' AND j.key != 'irstore';
CREATE VIEW pass_ops AS
SELECT r.id AS run_id, k.pass, j.key AS op, sum(j.value) AS change
FROM run_log r
CROSS JOIN listing_parts p ON p.listing = r.listing
CROSS JOIN part_members m ON m.part = p.part
CROSS JOIN trace_steps s ON s.trace = m.trace
CROSS JOIN step_kinds k ON k.id = s.kind
CROSS JOIN json_each(k.change) j
GROUP BY r.id, k.pass, j.key;
CREATE VIEW op_counts AS
SELECT r.id AS run_id, j.key AS op, sum(j.value * (1 - is_change)) AS ops_before, sum(j.value) AS ops_after
FROM run_log r
CROSS JOIN listing_parts p ON p.listing = r.listing
CROSS JOIN part_members m ON m.part = p.part
CROSS JOIN (SELECT 0 AS is_change UNION SELECT 1)
LEFT JOIN trace_steps s ON s.trace = CASE WHEN is_change THEN m.trace END
LEFT JOIN step_kinds k ON k.id = s.kind
CROSS JOIN json_each(CASE WHEN is_change THEN k.change ELSE m.census END) j
GROUP BY r.id, j.key;
CREATE VIEW rewrite_catalog AS
SELECT pass, rewrite, EXISTS (SELECT 1 FROM step_kinds k WHERE k.pass = w.pass AND k.rewrite = w.rewrite) AS has_fired
FROM known_rewrites w;
CREATE VIEW modules AS
SELECT hash, name, input, added_at, functions, ops FROM kept_modules;
