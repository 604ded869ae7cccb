package ledger

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/verifier"
)

// A key starts with the name, so that one range holds a reference at every endpoint. No part
// can hold the separator.
const separator = "\x00"

func key(e *event.Event, name string) string {
	return name + separator + e.Endpoint + separator + string(cmp.Or(e.Notice.Mode, e.Notice.PaymentMode))
}

// itemKey names the event's capture, refund or dispute. A refund without an id goes by its amount.
func itemKey(e *event.Event, id string) string {
	n, prefix := &e.Notice, separator+key(e, e.Payment())+separator
	switch {
	case n.Capture != "" && e.Pays():
		return prefix + "c" + n.Capture
	case n.Capture != "":
		return prefix + "f" + n.Capture
	case isDispute(n):
		return prefix + "d" + id
	case id != "":
		return prefix + "r" + id
	default:
		return prefix + "a" + strconv.FormatInt(priceOf(n).Amount, 10) + n.MajorAmount
	}
}

func hasItem(e *event.Event) bool {
	return e.Reverses() && !e.Notice.RunningTotal && e.Payment() != ""
}

// nameless reports a refund or dispute whose notice has nothing by which to tell it from the payment's others.
func nameless(n *verifier.Event) bool {
	return n.Object == "" && (isDispute(n) || priceOf(n).Amount == 0 && n.MajorAmount == "")
}

// Keys adds the keys of the records that the event itself names.
func Keys(keys []string, e *event.Event) []string {
	names := [...]string{e.Reference, e.Subject(), e.Notice.Alias}
	for i, name := range names {
		if name != "" && !slices.Contains(names[:i], name) {
			keys = append(keys, key(e, name))
		}
	}
	if onlyPoints(e) && e.Found.Reference != "" {
		keys = append(keys, key(e, e.Found.Reference))
	}
	if hasItem(e) || e.Notice.Capture != "" {
		keys = append(keys, itemKey(e, e.Notice.Object), itemKey(e, ""))
	}
	return keys
}

// LinkedKeys adds the keys of the other records that the event's own lead to, as far as loaded
// has those. It is complete once every key that it gives has been loaded, which takes two rounds at most.
func LinkedKeys(keys []string, e *event.Event, loaded func(key string) *Record) []string {
	for _, name := range [...]string{e.Subject(), e.Notice.Alias} {
		if name == "" {
			continue
		}
		record := loaded(key(e, name))
		if record != nil && record.SameAs != "" {
			keys = append(keys, key(e, record.SameAs))
			record = loaded(key(e, record.SameAs))
		}
		if record != nil && record.Subject != nil && record.Subject.Reference != "" && record.Subject.Reference != e.Reference {
			keys = append(keys, key(e, record.Subject.Reference))
		}
	}
	return keys
}

// KeyRange bounds the keys of everything that goes by name: from inclusive, to exclusive.
func KeyRange(name string) (from, to string) {
	return name + separator, name + "\x01"
}

// Scope gives the endpoint and mode of a key within a KeyRange.
func Scope(key string) (endpoint string, mode verifier.Mode) {
	_, scope, _ := strings.Cut(key, separator)
	endpoint, rest, _ := strings.Cut(scope, separator)
	return endpoint, verifier.Mode(rest)
}
