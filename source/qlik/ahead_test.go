package qlik

import (
	"context"
	"errors"
	"testing"

	"github.com/ctcast/ctcast/source"
)

func TestPageThatWasReadAheadServesOnlyTheSameRange(t *testing.T) {
	var ahead readAhead
	table, capture := &changeTable{}, &source.Capture{}
	page := func(until sequence) *pageRead {
		return &pageRead{table: table, capture: capture, after: "1", until: until}
	}
	untilCancelled := func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}
	ahead.start(t.Context(), page("5"), untilCancelled)
	if ahead.next != nil {
		t.Fatal("a table was read ahead before it had shown to be the only one")
	}
	ahead.start(t.Context(), page("5"), untilCancelled)
	first := ahead.next
	if ahead.take(page("4")) != nil || !errors.Is(first.err, context.Canceled) {
		t.Error("a page with another end was used, or its read goes on")
	}
	ahead.start(t.Context(), page("5"), func(context.Context) error { return nil })
	if ahead.take(page("5")) == nil || ahead.take(page("5")) != nil {
		t.Error("a page must serve exactly once")
	}
}
