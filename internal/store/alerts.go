package store

import (
	"cmp"
	"context"
	_ "embed"
	"time"

	"github.com/hookporter/hookporter/internal/alert"
)

//go:embed migrations/2_alerts.sql
var alertsSchema string

// alertLease is how long a silent node keeps its unsent alerts.
const alertLease = 15 * time.Second

var (
	insertAlerts = &bulk{`INSERT INTO hookporter_alerts (id, alert, raised_at, sent_to, node, held_until) VALUES`, "(?,?,?,?,?,?)",
		`ON CONFLICT (id) DO NOTHING`}
	deleteAlerts = &bulk{`DELETE FROM hookporter_alerts WHERE id IN (`, "?", ")"}
)

func (s *Store) addAlertsAndSeal(m *session) {
	m.queueAll(alertsSchema)
	s.sealStored(m)
}

// AddAlerts keeps alerts with their cause, so that no crash can come between the two. It gives each an id,
// unless it has one from a commit that only seemed to fail.
func (tx *Tx) AddAlerts(alerts []alert.Alert) {
	for i := range alerts {
		alerts[i].ID = cmp.Or(alerts[i].ID, alert.NewID())
		tx.addAlert(alert.Unsent{Alert: alerts[i], Raised: tx.Clock})
	}
}

func (tx *Tx) addAlert(u alert.Unsent) {
	tx.changeBulk(insertAlerts, []any{u.ID, tx.encode(u.Alert), u.Raised.UnixMicro(), u.SentTo, tx.store.node, tx.Clock.Add(alertLease).UnixMicro()})
}

// SaveAlerts implements alert.Outbox.
func (s *Store) SaveAlerts(p alert.Progress) error {
	if !s.prepared.Load() {
		return errPreparing
	}
	return s.Write("", func(tx *Tx) {
		tx.Begin()
		for _, u := range p.New {
			tx.addAlert(u)
		}
		for id, sentTo := range p.SentTo {
			tx.change(`UPDATE hookporter_alerts SET sent_to = ? WHERE id = ?`, sentTo, id)
		}
		var done []any
		for _, id := range p.Done {
			done = append(done, id)
		}
		tx.changeBulk(deleteAlerts, done)
		if p.Leaving {
			tx.change(`UPDATE hookporter_alerts SET held_until = 0 WHERE node = ?`, s.node)
		}
	})
}

// ClaimAlerts implements alert.Outbox.
func (s *Store) ClaimAlerts(ctx context.Context) (claimed []alert.Unsent, err error) {
	const claimable = ` WHERE (node = ? AND held_until < ?) OR (node <> ? AND held_until < ?)`
	args := func(now time.Time) []any {
		othersUntil := now
		if !s.Shared() {
			othersUntil = now.AddDate(100, 0, 0) // any other node is an earlier process
		}
		return []any{s.node, now.Add(alertLease / 2).UnixMicro(), s.node, othersUntil.UnixMicro()}
	}
	var found int64
	if err := s.Read(ctx, func(v *View) {
		found = v.number(`SELECT COUNT(*) FROM hookporter_alerts`+claimable, args(v.Clock)...)
	}); err != nil || found == 0 {
		return nil, err
	}
	err = s.Write("", func(tx *Tx) {
		tx.Begin()
		claimed = nil
		tx.query(`UPDATE hookporter_alerts SET node = ?, held_until = ?`+claimable+` RETURNING id, alert, raised_at, sent_to`, func(r row) error {
			var u alert.Unsent
			var encoded []byte
			var raised int64
			if err := r.Scan(&u.ID, &encoded, &raised, &u.SentTo); err != nil {
				return err
			}
			err := decode(encoded, &u.Alert)
			u.Raised = time.UnixMicro(raised)
			claimed = append(claimed, u)
			return err
		}, append([]any{s.node, tx.Clock.Add(alertLease).UnixMicro()}, args(tx.Clock)...)...)
	})
	if err != nil {
		return nil, err
	}
	return claimed, nil
}

var _ alert.Outbox = (*Store)(nil)
