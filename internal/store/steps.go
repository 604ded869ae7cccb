package store

import (
	"cmp"
	"slices"

	"github.com/hookporter/hookporter/internal/event"
)

var insertSteps = &bulk{`INSERT INTO hookporter_steps (event_id, slot, step, reply) VALUES`, "(?,?,?,?)",
	`ON CONFLICT (event_id, slot) DO UPDATE SET step = excluded.step, reply = excluded.reply`}

// AddStep adds to an event's history.
func (tx *Tx) AddStep(id event.ID, step *event.Step) {
	var reply []byte
	if len(step.Reply) > 0 {
		reply = step.Reply
	}
	tx.stepRows = append(tx.stepRows, int64(id), int64(step.Row), tx.encode(step), reply)
	tx.noteAttempt(step)
	switch {
	case step.What != event.StepAttempt:
	case step.Outcome == event.OutcomeDelivered:
		tx.hour.Delivered++
	default:
		tx.hour.Failed++
	}
}

// Steps gives an event's history, oldest first.
func (v *View) Steps(id event.ID) (steps []event.Step) {
	v.query(`SELECT step, reply FROM hookporter_steps WHERE event_id = ?`, func(r row) error {
		var step event.Step
		var encoded []byte
		if err := r.Scan(&encoded, &step.Reply); err != nil {
			return err
		}
		err := decode(encoded, &step)
		steps = append(steps, step)
		return err
	}, int64(id))
	slices.SortFunc(steps, func(a, b event.Step) int { return cmp.Compare(a.Number, b.Number) })
	return steps
}
