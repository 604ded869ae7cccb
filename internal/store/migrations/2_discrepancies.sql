CREATE TABLE hookporter_discrepancies (
	name     BYTES PRIMARY KEY,
	endpoint NAME  NOT NULL,
	kind     NAME  NOT NULL,
	state    NAME  NOT NULL,
	id       INT64 NOT NULL, -- zero until it opens
	event_id INT64 NOT NULL,
	due      INT64 NOT NULL, -- when the order's status is next read, or zero
	content  BYTES NOT NULL  -- JSON
) KEYED;
CREATE INDEX hookporter_discrepancies_id ON hookporter_discrepancies (id) WHERE id > 0;
CREATE INDEX hookporter_discrepancies_open ON hookporter_discrepancies (endpoint, kind, id) WHERE state = 'open';
CREATE INDEX hookporter_discrepancies_event ON hookporter_discrepancies (event_id) WHERE state = 'open';
CREATE INDEX hookporter_discrepancies_due ON hookporter_discrepancies (endpoint, due) WHERE due > 0;
