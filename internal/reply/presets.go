package reply

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/hookporter/hookporter/internal/pattern"
	"github.com/hookporter/hookporter/internal/urlguard"
	"github.com/hookporter/hookporter/verifier"
)

// Preset is what is known of one shop plugin.
type Preset struct {
	Name  string
	Rules Rules
	// AllowGET says that buyers' browsers return to the webhook's own URL.
	AllowGET bool
	// ProbeEvent, if set, is a type for which the plugin's answer shows whether it took the signature.
	ProbeEvent string
	// ForgeryStatus, if set, is a 2xx that the plugin gives a wrong signature and nothing else.
	ForgeryStatus int
	// CrashesOnMalformed says that the plugin answers 500 to a body that is rightly signed and is not JSON.
	CrashesOnMalformed bool

	url *urlguard.Guard
	// handles, if set, has the only types that the plugin does anything with.
	handles pattern.List
	// needsEach has the types of which the plugin needs every notice, although a later one sums up the earlier.
	needsEach pattern.List
	orderID   func(verifier.Request, *verifier.Event) string
	refuses   func(*Answer) bool
}

// Ignores reports whether the plugin is known to do nothing with an event.
func (p *Preset) Ignores(e *verifier.Event) bool { return len(p.handles) > 0 && !p.handles.Matches(e) }

// NeedsEach reports whether no later notice can stand in for this one at the plugin.
func (p *Preset) NeedsEach(e *verifier.Event) bool { return p.needsEach.Matches(e) }

// OrderID gives the shop's id of the order, in a notice about a payment that the plugin began. It is otherwise empty.
func (p *Preset) OrderID(signed verifier.Request, notice *verifier.Event) string {
	if p.orderID == nil {
		return ""
	}
	return p.orderID(signed, notice)
}

// Refuses reports a 2xx by which the plugin, or the site in its place, turns a request away.
func (p *Preset) Refuses(status int, body []byte) bool {
	return status/100 == 2 && p.refuses != nil && p.refuses(&Answer{Status: status, Body: body})
}

func saysAuthFailed(a *Answer) bool { return string(a.text()) == "auth failed" }

// None is the preset of a shop about which nothing is known.
var None = &Preset{Name: "none"}

var presets = []*Preset{
	wooStripe, wooPaystack, wooFlutterwave,
	{Name: "magento_paystack", url: must(urlguard.New("/paystack/payment/webhook")), refuses: saysAuthFailed, Rules: must(Compile(
		Rule{Verdict: Delivered, Status: []int{2}, Body: `^success$`},
		Rule{Verdict: Retry, Body: `^auth failed$`, meaning: "Magento Paystack refused the signature, so its secret key differs from this endpoint's"},
		Rule{Verdict: Retry, Status: []int{2}, Types: []string{"charge.success"}, meaning: `Magento Paystack did not say "success"`},
	))},
	{Name: "whmcs_paystack", url: must(urlguard.New("/modules/gateways/callback/paystack.php")), AllowGET: true, Rules: must(Compile(
		Rule{Verdict: Delivered, Status: []int{302, 303}, Headers: map[string]string{"Location": `viewinvoice\.php`}},
	))},
	{Name: "opencart_paystack", url: must(urlguard.New("/index.php?route=extension/payment/paystack/callback")), AllowGET: true},
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// PresetNames lists the plugins that have a preset.
func PresetNames() []string {
	names := make([]string, len(presets))
	for i, preset := range presets {
		names[i] = preset.Name
	}
	return names
}

// Named finds a preset by its name, or None by "none".
func Named(name string) (*Preset, error) {
	if name == None.Name {
		return None, nil
	}
	for _, preset := range presets {
		if preset.Name == name {
			return preset, nil
		}
	}
	return nil, fmt.Errorf("%q is not auto, none or one of %s", name, strings.Join(PresetNames(), ", "))
}

// ForURL gives the preset of the plugin that serves a request target, or None.
func ForURL(target string) *Preset {
	if u, err := url.ParseRequestURI(target); err == nil {
		for _, preset := range presets {
			if preset.url.MatchesBelow(u) {
				return preset
			}
		}
	}
	return None
}
