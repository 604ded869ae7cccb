package present

import (
	"github.com/hookporter/hookporter/internal/discrepancy"
	"github.com/hookporter/hookporter/internal/ops"
)

// Remedy is what a person can do about a kind of discrepancy.
type Remedy struct {
	Title, Advice string
	// Verb is the action on its event that may mend it, if any.
	Verb string
}

var remedies = map[discrepancy.Kind]Remedy{
	discrepancy.UnpaidInShop:    {"Paid, but not in your shop", "Replay the payment, or mark the order paid in your shop. This then closes by itself.", ops.Replay},
	discrepancy.RefundNotInShop: {"Refunded, but not in your shop", "Mark the order refunded in your shop. This then closes by itself.", ""},
	discrepancy.PaidTwice:       {"Paid twice", "Refund the excess at your provider.", ""},
	discrepancy.AmountMismatch:  {"Wrong amount", "Collect or refund the difference, and then mark this resolved.", ""},
	discrepancy.DisputeOpen:     {"Dispute", "Answer it at your provider before its deadline.", ""},
	discrepancy.MissedWebhook:   {"Webhook never came", "If the event is held, release it to your shop, or discard it if your shop already knows.", ops.Release},

	discrepancy.UndeliveredPayment: {"Paid, but not delivered", "Mend the cause or decide about the event, or mark the order paid in your shop. This then closes by itself.", ops.Release},
}

// RemedyFor gives the remedy of a discrepancy's kind.
func RemedyFor(kind string) Remedy { return remedies[discrepancy.Kind(kind)] }
