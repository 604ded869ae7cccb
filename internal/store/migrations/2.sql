-- This gives the tables of format 2. migrate2.go then fills them from hookporter_events_1.

-- A node of format 1 reads this table first in every transaction, so without it that node writes nothing.
DROP TABLE hookporter_head;
DROP TABLE hookporter_leases;

CREATE TABLE hookporter_store (
	id    INT64 PRIMARY KEY,
	moved INT64 NOT NULL
);
INSERT INTO hookporter_store VALUES (1, 0);

DROP INDEX hookporter_events_list;
DROP INDEX hookporter_events_order;
DROP INDEX hookporter_events_due;
DROP INDEX hookporter_events_claimed;
DROP INDEX hookporter_events_line;
DROP INDEX hookporter_events_turn;
DROP INDEX hookporter_events_failing;
ALTER TABLE hookporter_events RENAME TO hookporter_events_1;

CREATE TABLE hookporter_events (
	id            INT64 PRIMARY KEY,
	endpoint      NAME  NOT NULL,
	type          NAME  NOT NULL,
	kind          NAME  NOT NULL,
	received_at   INT64 NOT NULL,
	content       BYTES NOT NULL, -- JSON that never changes
	subject       NAME  NOT NULL,
	order_id      INT64 NOT NULL,
	rank          INT64 NOT NULL,
	state         NAME  NOT NULL,
	phase         NAME  NOT NULL,
	priority      INT64 NOT NULL, -- zero outside the ready phases
	due           INT64 NOT NULL, -- zero once the event is finished
	line          INT64 NOT NULL,
	pending_since INT64 NOT NULL,
	progress      BYTES NOT NULL  -- JSON
);
CREATE INDEX hookporter_events_list ON hookporter_events (state, endpoint, type, kind, id);
CREATE INDEX hookporter_events_queue ON hookporter_events (endpoint, phase, priority, due, id) WHERE due > 0;
-- An order has the id of the event that began it, which is most often its only one. These two indexes leave that event out.
CREATE INDEX hookporter_events_order ON hookporter_events (order_id, id) WHERE order_id <> id;
CREATE INDEX hookporter_events_line ON hookporter_events (order_id, line, rank, id) WHERE line > 0 AND order_id <> id;
CREATE INDEX hookporter_events_reversals ON hookporter_events (order_id, subject, rank, id) WHERE line = 5;
CREATE INDEX hookporter_events_pending ON hookporter_events (endpoint, pending_since) WHERE pending_since > 0;

-- NULL stands for a key that matches any host and secret.
ALTER TABLE hookporter_keys ADD COLUMN copies BYTES;

-- A body that has a full_size is compressed with S2.
ALTER TABLE hookporter_requests ADD COLUMN full_size INT64;

-- A writer locks its endpoint's row first, so the writers of one endpoint take turns.
-- wake_at is the time of day at which the endpoint next has work, or zero.
ALTER TABLE hookporter_endpoints ADD COLUMN wake_at INT64 NOT NULL DEFAULT 0;

-- It is not KEYED, so that records lie in order of arrival, and those that a commit changes share a few pages.
DROP TABLE hookporter_ledger;
CREATE TABLE hookporter_ledger (
	name   BYTES PRIMARY KEY,
	record BYTES NOT NULL -- JSON
);

DELETE FROM hookporter_counts;
