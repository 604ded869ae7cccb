package reply

import (
	"regexp"
	"time"

	"github.com/hookporter/hookporter/internal/pattern"
	"github.com/hookporter/hookporter/internal/shopapi"
	"github.com/hookporter/hookporter/internal/urlguard"
	"github.com/hookporter/hookporter/verifier"
)

const (
	// stripeRefusal is the Stripe plugin's answer to a wrong signature.
	stripeRefusal = 204
	// fewTries is how often a plugin is asked about an order that the order check could not find either.
	fewTries = 5
	// An answer that may mean an unknown order or a passing fault is retried this often and this long.
	manyTries  = 20
	longEnough = 6 * time.Hour
)

var (
	paystackReference = regexp.MustCompile(`^(\d+)_`)
	// The Flutterwave plugin writes WC_ for a subscription's renewal.
	flutterwaveReference = regexp.MustCompile(`^(?:WOOC|WC)_(\d+)_`)
	htmlPage             = regexp.MustCompile(`(?i)<!doctype html|<html[\s>]`)
)

// isPage goes by the body, since WordPress calls even an empty answer text/html. A page after PHP's
// fatal error is WordPress's apology, and the handler did run.
func isPage(a *Answer) bool { return htmlPage.Match(a.Body) && !a.Crashed() }

var wooPage = Rule{
	Verdict: Retry, Status: []int{2}, when: isPage,
	meaning: "that is a web page and not the plugin's answer, so WooCommerce is switched off or a cache or another plugin answered",
}

var wooStripe = &Preset{
	Name: "woocommerce_stripe", url: must(urlguard.New("/?wc-api=wc_stripe")),
	handles: pattern.List{
		"account.updated", "source.chargeable", "source.canceled", "review.opened", "review.closed",
		"charge.succeeded", "charge.failed", "charge.expired", "charge.captured", "charge.refunded", "charge.refund.updated",
		"charge.dispute.created", "charge.dispute.closed", "setup_intent.succeeded", "setup_intent.setup_failed",
		"payment_intent.processing", "payment_intent.succeeded", "payment_intent.payment_failed",
		"payment_intent.amount_capturable_updated", "payment_intent.requires_action", "checkout.session.*",
	},
	// It records the newest refund of each notice, and never reads the refunded total.
	needsEach: pattern.List{"charge.refunded"},

	ForgeryStatus: stripeRefusal, CrashesOnMalformed: true,

	orderID: func(signed verifier.Request, _ *verifier.Event) string { return shopapi.StripeOrderID(signed) },
	refuses: func(a *Answer) bool { return a.Status == stripeRefusal || isPage(a) },
	Rules: must(Compile(
		wooPage,
		Rule{Verdict: Retry, Status: []int{stripeRefusal}, meaning: "WooCommerce Stripe refused the signature, so its webhook secret differs from this endpoint's"},
	)),
}

var wooPaystack = &Preset{
	Name: "woocommerce_paystack", url: must(urlguard.New("/?wc-api=Tbz_WC_Paystack_Webhook")),
	handles: pattern.List{"charge.success"},
	orderID: idInReference(paystackReference),
	// The plugin says nothing to a forgery or to a payment that it has taken, and -1 to a genuine event that it ignores.
	ProbeEvent: "transfer.success",
	refuses:    func(a *Answer) bool { return len(a.text()) == 0 || isPage(a) },
	Rules: must(Compile(append([]Rule{
		wooPage,
		// A payment link, an invoice or another site has taken this one. Event.Payment is Paystack's own reference.
		{Verdict: Delivered, Status: []int{200}, Body: `^-1$`, when: func(a *Answer) bool { return !paystackReference.MatchString(a.Event.Payment) }},
	}, unknownOrFailing(
		Rule{Status: []int{200}, Body: `^-1$`, Types: []string{"charge.success"}},
		"WooCommerce Paystack", "could not reach Paystack to verify the payment",
	)...)...)),
}

var wooFlutterwave = &Preset{
	Name: "woocommerce_flutterwave", url: must(urlguard.New("/?wc-api=Flw_WC_Payment_Webhook")),
	handles: pattern.List{"charge.completed"},
	orderID: idInReference(flutterwaveReference),
	refuses: isPage,
	Rules: must(Compile(append([]Rule{
		wooPage,
		{Verdict: Retry, Status: []int{302}, Types: []string{"charge.completed", "payment.*"}, meaning: "WooCommerce Flutterwave turned the payment away"},
		{Verdict: Delivered, Status: []int{302}},
		{
			Verdict: Hold, Status: []int{204}, Types: []string{string(verifier.KindPaymentSucceeded)},
			meaning: "WooCommerce Flutterwave could not read the payment; it needs Flutterwave's v3 webhooks, in JSON",
		},
	}, unknownOrFailing(
		Rule{Status: []int{400, 500}, Types: []string{"charge.completed"}},
		"WooCommerce Flutterwave", "is failing or switched off",
	)...)...)),
}

// unknownOrFailing gives the rules for an answer by which a plugin means both an unknown order and a fault that may pass.
func unknownOrFailing(answer Rule, plugin, fault string) []Rule {
	unknown, old, young := answer, answer, answer
	unknown.Verdict, unknown.After, unknown.when = Hold, fewTries, func(a *Answer) bool { return a.NoOrder }
	unknown.meaning = plugin + " does not know the order, and the order check did not find it either"
	old.Verdict, old.After, old.when = Hold, manyTries, func(a *Answer) bool { return a.Age >= longEnough }
	young.Verdict = Retry
	young.meaning = plugin + " " + fault + ", or does not know the order"
	old.meaning = young.meaning
	return []Rule{unknown, old, young}
}

func idInReference(format *regexp.Regexp) func(verifier.Request, *verifier.Event) string {
	return func(_ verifier.Request, notice *verifier.Event) string {
		if found := format.FindStringSubmatch(notice.Reference); found != nil {
			return found[1]
		}
		return ""
	}
}
