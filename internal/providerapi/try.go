package providerapi

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/hookporter/hookporter/verifier"
)

// TryLookup asks for a payment that does not exist. An API says so only to a key that it accepts.
func (c *Client) TryLookup(ctx context.Context, mode verifier.Mode) error {
	// The type chooses one of Xendit's products, and means nothing to the others.
	at := c.api.locate(&verifier.Event{Type: "invoice", Transaction: "0", Payment: "0"})
	r, err := c.get(ctx, mode, fmt.Sprintf(at.path, at.id), at.header)
	if r.Status == http.StatusNotFound && r.JSON.Exists() {
		return nil
	}
	return err
}

// TryLists reads each of the provider's lists for the present moment, as a key may be allowed only some.
func (c *Client) TryLists(ctx context.Context, mode verifier.Mode) error {
	now := time.Now()
	for _, err := range c.List(ctx, Query{From: now.Add(-time.Second), To: now, Mode: mode, Types: []string{"charge.succeeded"}, urgent: true}) {
		if err != nil {
			return err
		}
	}
	return nil
}
