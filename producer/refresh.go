package producer

import (
	"context"
	"errors"
	"time"

	"github.com/ctcast/ctcast/producer/internal/advice"
	"github.com/ctcast/ctcast/producer/internal/bind"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/crowd"
	"github.com/ctcast/ctcast/producer/internal/inbox"
	"github.com/ctcast/ctcast/producer/internal/side"
	"github.com/ctcast/ctcast/producer/internal/stream"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/producer/internal/track"
	"github.com/ctcast/ctcast/producer/internal/verify"
	"github.com/ctcast/ctcast/source"
)

// refresher compares the tables with the source's catalog, Kafka's topics and the
// operators' requests, and gives held tables another try. Every state that it passes
// through is safe to store, so a failure halfway does no harm.
type refresher struct {
	source    source.Source
	order     stream.Order
	plan      *tables.Plan
	requests  *inbox.Inbox
	verifiers []verify.Verifier
	side      *side.Topics
	binder    *bind.Binder
	adviser   *advice.Adviser
	log       *track.Log
	monitor   *track.Monitor

	interval time.Duration
	idleness *crowd.Idleness
	// last is when the last refresh ended, and postponed says that it left new tables to the next.
	last      time.Time
	postponed bool
}

// dueAt returns the zero time if a refresh is wanted at once.
func (r *refresher) dueAt() time.Time {
	switch {
	case r.plan.WantsRefresh() || r.last.IsZero():
		return time.Time{}
	case r.postponed:
		return r.last.Add(min(r.interval, bind.Share))
	}
	return r.idleness.Next(r.last, r.interval, crowd.LongestCheck)
}

func (r *refresher) isDue() bool { return r.requests.NeedsRefresh() || !time.Now().Before(r.dueAt()) }

// step is a commit.Step.
func (r *refresher) step(ctx context.Context, _ *commit.Batch) (busy bool, _ error) {
	err := r.refresh(ctx)
	r.last, r.postponed = time.Now(), r.binder.HasPostponed()
	// Open DDL can lock the list of tables. The known ones can go on, as every read checks its own table.
	if errors.Is(err, source.ErrBusy) && r.plan.Refreshes() > 0 {
		r.log.WarnOnce("", "the catalog is locked, probably by an open schema change; new tables and columns wait for that to end, "+
			"and so does the stream if a capture instance is created meanwhile: "+err.Error())
		r.plan.SkipRefresh()
		return false, nil
	}
	return false, err
}

func (r *refresher) refresh(ctx context.Context) error {
	// This comes first, since any other request accepts the history of a restored database.
	r.requests.ApplyPauses()
	if err := r.checkHistory(ctx); err != nil {
		return err
	}
	if r.plan.History().Diverged() {
		r.plan.SkipRefresh()
		return nil
	}
	r.plan.DropSeams()
	heads, err := r.readCatalog(ctx)
	if err != nil {
		return err
	}
	r.requests.Apply(heads)
	if err := verify.ConfirmStarts(ctx, r.source, r.plan); err != nil {
		return err
	}
	chosen := r.plan.Catalog().ChooseCaptures(heads, time.Now())
	r.plan.DropSeams() // again, as a request may have rewound a table
	chosen, err = verify.Run(ctx, r.verifiers, chosen, func(t *tables.Table, cause error) { t.Stream().Hold(cause) })
	if err != nil {
		return err
	}
	if err := r.side.Prepare(ctx); err != nil {
		return err
	}
	if err := r.binder.BindAll(ctx, chosen); err != nil {
		return err
	}
	r.plan.FinishRefresh()
	r.monitor.DoesWithout(r.binder.Inventory.Shortfalls(ctx))
	return r.adviser.Advise(ctx)
}

// checkHistory finds out whether the database is still the one that the state describes.
// Another history is adopted only at an operator's request, or with --on-gap snapshot.
func (r *refresher) checkHistory(ctx context.Context) error {
	history := r.plan.History()
	err := r.order.Confirm(ctx, history.Mark())
	if err == nil {
		history.Confirm()
	}
	if !errors.Is(err, source.ErrDiverged) {
		return err
	}
	history.Diverge(err)
	r.requests.RefuseInvalid()
	if !history.MayAdoptUnasked() && !r.requests.NeedsRefresh() {
		return nil
	}
	newest, mark, err := r.order.Newest(ctx)
	if err == nil {
		history.Adopt(newest, mark)
	}
	return err
}

// readCatalog gives the plan the source's tables, and returns where those that start now may do so.
func (r *refresher) readCatalog(ctx context.Context) (tables.Heads, error) {
	// This comes before the listing, so that a capture that began earlier has its final start.
	newest, _, err := r.order.Newest(ctx)
	if err != nil {
		return tables.Heads{}, err
	}
	captured, err := r.source.Tables(ctx)
	if err != nil {
		return tables.Heads{}, err
	}
	for _, warning := range r.plan.Catalog().Update(captured).Warnings {
		r.log.WarnOnce("", warning)
	}
	return r.order.Heads(ctx, newest, r.plan.Catalog().MayStart(r.requests.TableIDs()))
}
