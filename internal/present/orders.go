package present

import (
	"cmp"
	"fmt"

	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/ledger"
	"github.com/hookporter/hookporter/internal/ops"
)

var standings = map[string]Label{
	string(ledger.AwaitingPayment): {"awaiting payment", Waiting},
	string(ledger.Paid):            {"paid", Good},
	string(ledger.PartRefunded):    {"part refunded", Warning},
	string(ledger.Refunded):        {"refunded", Warning},
	string(ledger.Disputed):        {"disputed", Bad},
	ops.Unchecked:                  {"paid, held for a check", Warning},
	ops.UncheckedObserved:          {"paid, check not passed", Warning},
	ops.ChargedBack:                {"charged back", Bad},
	ops.PartChargedBack:            {"part charged back", Bad},
}

// Standing names where an order or a payment stands.
func Standing(standing string) Label { return standings[standing] }

// Figure is an amount with its name.
type Figure struct {
	Name, Amount string
}

// Figures gives what there is to say of a sum. Refunds are told from what disputes took.
func Figures(sum ops.Sum) (figures []Figure) {
	add := func(name string, minor int64, always bool) {
		if minor != 0 || always {
			figures = append(figures, Figure{name, Money(&minor, sum.Currency)})
		}
	}
	add("Paid", sum.Paid, sum == ops.Sum{Currency: sum.Currency})
	if sum.Observed {
		add("Paid, check not passed", sum.Unchecked, false)
	} else {
		add("Paid, held for a check", sum.Unchecked, false)
	}
	add("Refunded", sum.Refunded-sum.ChargedBack, false)
	add("Charged back", sum.ChargedBack, false)
	return figures
}

// Deliveries says what the shop has of an order's events, the most pressing first.
func Deliveries(order ops.Order) (lines []Label) {
	var received, doubtful, paused, waiting, stuck, discarded, filtered, superseded, alreadyPaid, unaccepted int64
	paymentKept, paymentSent := false, false
	for _, e := range order.Events {
		switch {
		case e.AtShop == ops.Received:
			received++
		case e.AtShop == ops.MaybeReceived:
			doubtful++
		case e.Paused:
			paused++
		case e.State == string(event.Pending):
			waiting++
		case e.Phase == string(event.PhaseDiscarded):
			discarded++
		case e.Phase == string(event.PhaseFiltered):
			filtered++
		case e.Phase == string(event.PhaseSuperseded):
			superseded++
		case event.Phase(e.Phase).Unaccepted():
			unaccepted++
		case e.State == string(event.Ignored):
			alreadyPaid++
		default:
			stuck++
		}
		if pays(e) {
			kept := (e.Phase == string(event.PhaseDiscarded) || e.Phase == string(event.PhaseFiltered)) && e.AtShop == ops.NotReceived
			paymentKept, paymentSent = paymentKept || kept, paymentSent || !kept
		}
	}
	if paymentKept && !paymentSent {
		lines = append(lines, Label{"The payment was never sent to your shop.", Bad})
	}
	for _, line := range []struct {
		count int64
		Label
	}{
		{stuck, Label{"Your shop has not received %s, held or out of retries.", Bad}},
		{unaccepted, Label{"Your shop has not accepted %s from the time of `observe`, which Hookporter does not send unasked.", Bad}},
		{doubtful, Label{"Your shop may or may not have acted on %s.", Warning}},
		{paused, Label{"Deliveries are paused, with %s waiting.", Warning}},
		{waiting, Label{"Your shop has not received %s yet.", Waiting}},
		{discarded, Label{"An operator discarded %s.", Warning}},
		{filtered, Label{"The endpoint's filter kept %s from your shop.", Neutral}},
		{received, Label{"Your shop accepted %s.", Good}},
		{alreadyPaid, Label{"Your shop already said paid, and was spared %s.", Neutral}},
		{superseded, Label{"Later news replaced %s.", Neutral}},
	} {
		if line.count > 0 {
			lines = append(lines, Label{fmt.Sprintf(line.Words, Count(line.count, "event")), line.Tone})
		}
	}
	return lines
}

// ShopRecord is what the shop's own records have of an order.
type ShopRecord struct {
	// Status is in the shop's own word. Without one, Note says why.
	Status      Label
	Total, Note string
}

// Shop gives the shop's record of an order.
func Shop(order ops.Order) ShopRecord {
	record := ShopRecord{Status: Label{order.ShopStatus, Neutral}, Total: Money(order.ShopTotal, order.ShopCurrency)}
	switch {
	case order.ShopError != "":
		record.Note = "Not known: " + order.ShopError + "."
	case order.ShopPaid:
		record.Status.Tone = Good
	case order.ShopStatus != "":
	case record.Total != "":
		record.Note = "The look-up of your orders gives no status."
	default:
		record.Note = "Not known, as the endpoint does not look up your orders."
	}
	return record
}

// OrderName is the reference of a payment, or else what names it.
func OrderName(p ops.Payment) string { return cmp.Or(p.Reference, p.Transaction, p.EventID) }
