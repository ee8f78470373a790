package qlik

import (
	"context"
	"errors"
	"testing"

	"github.com/ctcast/ctcast/source"
)

func TestAPurgeThatIsCancelledBetweenTablesFails(t *testing.T) {
	// A table that has never been read needs no statement, so none can notice the cancellation.
	s := &Source{}
	s.listed.Store(&catalog{byID: map[string]*changeTable{"orders": {}}})
	unread := source.Cursor{Capture: &source.Capture{ID: "orders"}}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	results, err := s.Purge(ctx, source.Purge{Cursors: []source.Cursor{unread, unread}})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, %v; want the cancellation", results, err)
	}
}
