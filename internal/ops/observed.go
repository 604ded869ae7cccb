package ops

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/hookporter/hookporter/internal/cause"
	"github.com/hookporter/hookporter/internal/engine"
	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/store"
)

// suspectRun is how many wrong signatures in a row may mean that the provider's secret has changed.
const suspectRun = 3

// Observed is what an endpoint with observe would have done without that line.
type Observed struct {
	Since time.Time `json:"since"`
	// Summary says it in a sentence. Warnings are what to look into before the line is removed.
	Summary  string   `json:"summary"`
	Warnings []string `json:"warnings"`
	// Genuine counts the requests that the provider signed, and Missed those that there was no memory for.
	Genuine int64 `json:"genuine"`
	Missed  int64 `json:"missed"`
	// Would counts events by what would have become of them. Under "dropped" it counts copies, and under "refused" requests.
	Would map[string]int64 `json:"would"`
	// Refusals has the refused requests by cause.
	Refusals map[string]int64 `json:"refusals"`
	// Forgeries are those with a wrong signature, once a right one has shown that the secret works.
	Forgeries int64 `json:"forgeries"`
	// Underpayments are among the held events.
	Underpayments int64 `json:"underpayments"`
}

var wouldActions = []event.Action{
	event.WouldDrop, event.WouldRefuse, event.WouldHold, event.WouldFilter, event.WouldSupersede,
	event.WouldReorder, event.WouldRetry, event.WouldRecover, event.WouldUnknown,
}

func (f endpointFacts) observes() bool { return f.configured != nil && f.configured.Observe }

func observedAt(state *store.Observed, clock time.Time) *Observed {
	totals := state.Totals(clock)
	o := &Observed{
		Since: store.ObservedSince(clock), Genuine: totals[engine.CountGenuine], Missed: totals[engine.CountMissed],
		Would: map[string]int64{}, Refusals: map[string]int64{}, Underpayments: totals[engine.CountUnderpaid],
	}
	for _, action := range wouldActions {
		o.Would[string(action)] = totals[string(action)]
	}
	// Only allow_ips refuses a request that is stored.
	if outside := o.would(event.WouldRefuse); outside > 0 {
		o.Refusals[cause.IP] = outside
	}
	for name, n := range totals {
		if why, refused := strings.CutPrefix(name, engine.CountRefused); refused {
			o.Refusals[why] = n
			o.Would[string(event.WouldRefuse)] += n
		}
	}
	if o.Genuine > 0 {
		o.Forgeries = o.Refusals[cause.SignatureMismatch]
	}
	o.Summary, o.Warnings = o.summary(totals[engine.CountUnderpaidAgain]), o.warnings(state.Mismatches, totals[engine.CountAccepted])
	return o
}

func (o *Observed) would(action event.Action) int64 { return o.Would[string(action)] }

func counted(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
}

// summary names an underpayment once, although underpaidAgain more of its events would have been held.
func (o *Observed) summary(underpaidAgain int64) string {
	var parts []string
	add := func(n int64, format, noun string) {
		if n > 0 {
			parts = append(parts, fmt.Sprintf(format, counted(n, noun)))
		}
	}
	other := func(named int64, noun string) string {
		if named > 0 {
			return "other " + noun
		}
		return noun
	}
	causes := slices.DeleteFunc(slices.Sorted(maps.Keys(o.Refusals)), func(why string) bool { return why == cause.SignatureMismatch && o.Forgeries > 0 })
	add(o.would(event.WouldDrop), "dropped %s", "duplicate")
	add(o.Forgeries, "refused %s", "forgery")
	add(o.would(event.WouldRefuse)-o.Forgeries, "refused %s ("+strings.Join(causes, ", ")+")", other(o.Forgeries, "request"))
	add(o.Underpayments, "held %s", "underpayment")
	add(o.would(event.WouldHold)-o.Underpayments-underpaidAgain, "held %s", other(o.Underpayments, "event"))
	add(o.would(event.WouldFilter), "filtered %s", "event")
	add(o.would(event.WouldSupersede), "ignored %s", "superseded event")
	add(o.would(event.WouldReorder), "reordered %s", "late payment")
	add(o.would(event.WouldRetry), "retried %s that the shop did not accept", "event")
	add(o.would(event.WouldRecover), "sent %s whose webhook never came", "event")
	switch {
	case len(parts) > 0:
		return "In the last seven days it would have " + english.WordSeries(parts, "and") + "."
	case o.Genuine > 0:
		return "In the last seven days it saw " + counted(o.Genuine, "genuine request") + ", and has found nothing that it would have kept from the shop."
	}
	return "In the last seven days it has seen no webhook."
}

func (o *Observed) warnings(mismatchesInARow, accepted int64) []string {
	warnings := []string{}
	warn := func(applies bool, format string, args ...any) {
		if applies {
			warnings = append(warnings, fmt.Sprintf(format, args...))
		}
	}
	mismatches := o.Refusals[cause.SignatureMismatch]
	unsigned := o.Refusals[cause.SignatureMissing] + o.Refusals[cause.SignatureMalformed]
	warn(o.Genuine == 0 && mismatches > 0, "Every request would have been refused, so the secret is probably wrong. Correct it before you remove `observe`.")
	warn(o.Genuine == 0 && mismatches == 0 && unsigned > 0,
		"No request had a signature of this provider's. If the provider sent any of them, check that the endpoint names the right provider, and that nothing in front removes headers.")
	warn(o.Genuine > 0 && mismatchesInARow >= suspectRun,
		"The latest %s all had a wrong signature. If the provider sent them, its secret has changed.", counted(mismatchesInARow, "signed request"))
	warn(o.Genuine > 0 && accepted > 0, "The shop answered a 2xx to %s with a wrong signature. If the provider sent those, as in its test mode, "+
		"add that secret; if not, check whether the shop acted on them.", counted(accepted, "request"))
	warn(o.Refusals[cause.SignatureStale] > 0, "The signed time of %s was too far from this server's. Check its clock.", counted(o.Refusals[cause.SignatureStale], "request"))
	warn(o.Refusals[cause.IP] > 0, "`allow_ips` would have refused %s. Correct it, or Caddy's `trusted_proxies`.", counted(o.Refusals[cause.IP], "genuine event"))
	warn(o.would(event.WouldUnknown) > 0, "The checks of %s have not finished.", counted(o.would(event.WouldUnknown), "event"))
	warn(o.Missed > 0, "%s went to the shop unrecorded, as the store was down or too many came at once.", counted(o.Missed, "request"))
	return warnings
}
