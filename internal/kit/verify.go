package kit

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/hookporter/hookporter/hooktest"
	replies "github.com/hookporter/hookporter/internal/reply"
)

type verifyOptions struct {
	options
	event, shop string
}

type probeResult struct {
	Name   string        `json:"name"`
	Want   hooktest.Want `json:"want"`
	Status int           `json:"status"`
	Passed bool          `json:"passed"`
	// Known says that the probe passed only as a known and harmless fault of the preset's plugin.
	Known bool   `json:"known,omitempty"`
	Reply string `json:"reply"`
	Error string `json:"error,omitempty"`
}

type verifyResult struct {
	Passed bool          `json:"passed"`
	Probes []probeResult `json:"probes"`
}

func verifyCommand() *cobra.Command {
	var o verifyOptions
	cmd := &cobra.Command{
		Use:   "verify <provider> --to URL",
		Short: "Checks that a webhook URL takes a genuine notice and refuses forgeries",
		Long: `Sends one genuine notice, then the forgeries that the provider's scheme can detect: no
signature, a short one, the wrong secret, a body changed after signing, a stale timestamp. Last
comes a signed body that is not JSON. Redirects are never followed. Where a known plugin refuses
with a 2xx, as WooCommerce's Stripe plugin does with 204, that counts as a refusal. That plugin also
answers 500 to the last request, which only someone with the secret can send. This is shown as
known, and is no failure.

Exits with 1 if the genuine notice is refused, a forgery is accepted, or anything gets a 5xx or no
answer; otherwise with 0, or 2 on a usage error.`,
		Example: "  caddy hookporter verify paystack --to http://localhost:8080/webhooks/paystack",
		RunE:    o.run,
	}
	cmd.Flags().StringVar(&o.event, "event", "", "the event `type` to send; default: the provider's plainest success")
	cmd.Flags().StringVar(&o.shop, "shop", "auto", "the `preset` of the shop's plugin, or none; auto goes by the URL")
	o.register(cmd.Flags())
	return cmd
}

func (o *verifyOptions) run(cmd *cobra.Command, args []string) error {
	if err := wantArgs(cmd, args, 1, 1); err != nil {
		return err
	}
	sender, err := o.sender(cmd, args[0])
	if err != nil {
		return err
	}
	preset, err := o.preset()
	if err != nil {
		return usageError{fmt.Errorf("--shop: %w", err)}
	}
	if args[0] == "paystack" {
		o.event = cmp.Or(o.event, preset.ProbeEvent)
	}
	report, err := sender.Verify(cmd.Context(), o.to, o.event, o.payment, o.overrides...)
	if errors.Is(err, hooktest.ErrAnnounce) {
		return err
	} else if err != nil {
		return usageError{err}
	}

	result := verifyResult{Passed: true}
	rows := [][]string{{"REQUEST", "WANT", "GOT", "RESULT", "REPLY"}}
	failed := 0
	for _, probe := range report {
		judged := probe
		if preset.Refuses(probe.Answer.Status, []byte(probe.Answer.Body)) {
			judged.Answer.Status = http.StatusUnauthorized
		}
		row := probeResult{Name: probe.Name, Want: probe.Want, Status: probe.Answer.Status, Passed: judged.Passed(), Reply: probe.Answer.Body}
		if probe.Err != nil {
			row.Error = probe.Err.Error()
		}
		outcome := verdict(judged)
		if preset.CrashesOnMalformed && probe.Want == hooktest.WantNoCrash && probe.Answer.Status == http.StatusInternalServerError {
			row.Passed, row.Known, outcome = true, true, "known: crashed"
		}
		if !row.Passed {
			failed++
			result.Passed = false
		}
		result.Probes = append(result.Probes, row)
		rows = append(rows, []string{probe.Name, string(probe.Want), status(probe.Answer), outcome, cmp.Or(row.Error, reply(probe.Answer))})
	}
	if err := o.show(cmd.OutOrStdout(), result, rows); err != nil || failed == 0 {
		return err
	}
	return fmt.Errorf("%d of %d checks failed", failed, len(report))
}

func (o *verifyOptions) preset() (*replies.Preset, error) {
	if o.shop != "auto" {
		return replies.Named(o.shop)
	}
	return replies.ForURL(o.to), nil
}

func verdict(p hooktest.Probe) string {
	switch {
	case p.Passed():
		return "ok"
	case p.Err != nil:
		return "FAIL"
	case p.Answer.Status >= 500:
		return "FAIL: crashed"
	case p.Answer.OK():
		return "FAIL: accepted"
	default:
		return "FAIL: refused"
	}
}
