package ledger

import (
	"slices"

	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/verifier"
)

// Records is where a Ledger keeps its records.
type Records interface {
	// Record gives the record under key, empty if there is none, and the same pointer each time.
	Record(key string) *Record
	// SaveRecord keeps the changes made to the record under key.
	SaveRecord(key string)
}

// Ledger reads and writes records.
type Ledger struct {
	Records
	// Moved is told when the events about a subject, under any of its names, go to another order.
	Moved func(names []string, from, to event.ID)
}

// entry is where an event stands in the ledger. Its subject or order is nil if the event has none.
type entry struct {
	*Order
	subject              *Subject
	subjectName          string
	subjectKey, orderKey string
	reference            string
}

// The strengths of a reference add up. A reference that says "order" beats one that may be a
// customer's, and a notice that could be forged loses to any that could not.
const (
	strengthAny = 1 << iota
	strengthChecked
	strengthSaysOrder
	strengthGenuine
)

func strengthOf(e *event.Event, checked bool) int {
	strength := strengthAny
	if checked {
		strength += strengthChecked
	}
	if !weakReference(e) {
		strength += strengthSaysOrder
	}
	if provider, known := verifier.Lookup(e.Provider); checked || !known || !provider.NeedsConfirm {
		strength += strengthGenuine
	}
	return strength
}

func weakReference(e *event.Event) bool {
	return e.Notice.WeakReference && e.Reference == e.Notice.Reference
}

// find gives the entry of a subject's name or, with none, of the event's reference.
func (l Ledger) find(e *event.Event, name string) (at entry) {
	at.reference = e.Reference
	if name != "" {
		at.subjectName, at.subjectKey = name, key(e, name)
		record := l.Record(at.subjectKey)
		if record.SameAs != "" {
			at.subjectName, at.subjectKey = record.SameAs, key(e, record.SameAs)
			record = l.Record(at.subjectKey)
		}
		if at.subject = record.Subject; at.subject == nil {
			return at
		}
		at.Order, at.orderKey, at.reference = at.subject.Own, at.subjectKey, at.subject.Reference
		if at.reference == at.subjectName {
			at.Order = record.Order
			return at
		}
	}
	if at.reference != "" {
		at.orderKey = key(e, at.reference)
		at.Order = l.Record(at.orderKey).Order
	}
	return at
}

func (l Ledger) entryOf(e *event.Event) entry {
	return l.find(e, e.Subject())
}

func (l Ledger) save(at entry) {
	if at.subject != nil {
		l.SaveRecord(at.subjectKey)
	}
	if at.Order != nil {
		l.SaveRecord(at.orderKey)
	}
}

// change edits a payment, and keeps its order's totals in step.
func (at entry) change(edit func(*Payment)) {
	at.add(at.subject.Payment.totals(), -1)
	if at.subject.Payment == nil {
		at.subject.Payment = &Payment{}
	}
	edit(at.subject.Payment)
	at.add(at.subject.Payment.totals(), 1)
}

// Enter adds what a new event says, and sets its Order and Rank. A successful payment stays
// unchecked until Count. Without ordered, an order's events keep their order of arrival.
func (l Ledger) Enter(e *event.Event, ordered bool) {
	at := l.entryOf(e)
	switch {
	case at.subjectName != "" && at.subject == nil:
		at.subject = &Subject{Own: &Order{ID: e.ID}}
		at.Order, at.orderKey, at.reference = at.subject.Own, at.subjectKey, ""
		l.Record(at.subjectKey).Subject = at.subject
	case at.subjectName == "" && e.Reference == "":
		e.Order = e.ID
		return
	case at.Order == nil:
		at.Order = &Order{ID: e.ID}
		l.Record(at.orderKey).Order = at.Order
	}
	if e.Payment() != "" {
		at = l.joinAlias(e, at)
	}
	if at.subject != nil {
		at = l.offer(e, at, e.Reference, strengthOf(e, false))
	}
	if e.Payment() != "" {
		at.change(func(p *Payment) { l.join(p, e) })
	}
	if e.Order = at.ID; ordered {
		e.Rank = at.rank(e)
	}
	l.save(at)
}

// Count says that no check of an entered event is left, so that its payment counts as paid.
func (l Ledger) Count(e *event.Event) {
	price := priceOf(&e.Notice)
	if foundPaid(e) && e.Subject() != "" {
		price = foundPrice(e)
	} else if !e.Pays() || e.Payment() == "" {
		return
	}
	at := l.offer(e, l.entryOf(e), e.Reference, strengthOf(e, true))
	at.change(func(p *Payment) {
		p.Paid = true
		p.offerPrice(price, sourceChecked)
	})
	l.save(at)
}

// offer moves a subject to the order of a reference, if that is its best so far. Between equals
// the choice is by spelling, so that it does not depend on which came first.
func (l Ledger) offer(e *event.Event, from entry, reference string, strength int) entry {
	s := from.subject
	if reference == "" || strength < s.Strength || strength == s.Strength && reference >= s.Reference {
		return from
	}
	if s.Strength = strength; reference == s.Reference {
		return from
	}
	to := from
	to.reference, to.orderKey = reference, key(e, reference)
	record := l.Record(to.orderKey)
	switch {
	case record.Order == nil && s.Own != nil:
		record.Order = s.Own
	case record.Order == nil:
		record.Order = &Order{ID: e.ID}
	}
	to.Order = record.Order
	if to.Order != from.Order {
		l.move(from, to.Order)
	}
	s.Own, s.Reference = nil, reference
	l.save(from)
	return to
}

// move takes a subject with its money and its events from one order to another. The orders stay apart.
func (l Ledger) move(from entry, to *Order) {
	s := from.subject
	totals := s.Payment.totals()
	from.add(totals, -1)
	to.add(totals, 1)
	from.Unfinished -= s.Unfinished
	to.Unfinished += s.Unfinished
	if from.ShopBusyUntil.After(to.ShopBusyUntil) {
		to.ShopBusyUntil = from.ShopBusyUntil
	}
	if told := s.Shop.of(stageSucceeded); told != nil {
		isOwn := func(success Success) bool { return success.Event == told.Event }
		if i := slices.IndexFunc(from.Successes, isOwn); i >= 0 {
			to.addSuccess(from.Successes[i])
			from.Successes = slices.Delete(from.Successes, i, i+1)
		}
	}
	l.Moved(append([]string{from.subjectName}, s.Aliases...), from.ID, to.ID)
}

// joinAlias makes one payment of the event's own and the one that went by its alias.
func (l Ledger) joinAlias(e *event.Event, at entry) entry {
	name := e.Notice.Alias
	if name == "" || name == at.subjectName {
		return at
	}
	record, alias := l.Record(key(e, name)), l.find(e, name)
	if record.SameAs != "" || alias.subject != nil && len(alias.subject.Aliases) > 0 {
		return at
	}
	if other := alias.subject; other != nil {
		at = l.offer(e, at, other.Reference, other.Strength)
		if alias.Order != at.Order {
			l.move(alias, at.Order)
		}
		at.add(other.Payment.totals(), -1)
		at.change(func(p *Payment) { p.joinPayment(other.Payment) })
		for _, notice := range other.Shop {
			at.subject.Shop.add(notice)
		}
		at.subject.Unfinished += other.Unfinished
		at.subject.UnfinishedSuccesses += other.UnfinishedSuccesses
		l.save(alias)
	}
	record.Subject, record.SameAs = nil, at.subjectName
	at.subject.Aliases = append(at.subject.Aliases, name)
	l.SaveRecord(key(e, name))
	return at
}

// Track notes a change of an entered event: its phase, for its order's sequence, and what confirm has found.
func (l Ledger) Track(before, after *event.Event) {
	if after.Found != before.Found {
		l.enterFound(after)
	}
	var delta int64
	if after.Phase.OnItsWay() {
		delta++
	}
	if before.Phase.OnItsWay() {
		delta--
	}
	busy := !after.ShopBusyUntil.Equal(before.ShopBusyUntil)
	if delta == 0 && !busy && before.Phase != "" {
		return
	}
	at := l.entryOf(after)
	if at.Order == nil {
		return
	}
	if busy && (after.ShopBusyUntil.After(at.ShopBusyUntil) || at.ShopBusyUntil.Equal(before.ShopBusyUntil)) {
		at.ShopBusyUntil = after.ShopBusyUntil
	}
	if at.Unfinished += delta; at.Unfinished == 0 {
		at.Last = Ranked{}
	}
	if s := at.subject; s != nil {
		if s.Unfinished += delta; after.Pays() {
			s.UnfinishedSuccesses += delta
		}
	}
	l.save(at)
}
