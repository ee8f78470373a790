package load

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// Requests is the queue of operators' requests. An inbox.Inbox implements it.
type Requests interface {
	// NextRepair returns the first request if that is a repair, and otherwise nil.
	NextRepair() *offsets.Request
	// Finish moves past the first request, which was refused unless the cause is nil.
	Finish(refused error)
}

// RepairStep returns the step that carries out a request for a repair, as one chunk
// that commits with the request's offset. A repair that has to wait is queued in its
// table's load, so that the requests behind it need not.
func (l *Loader) RepairStep(requests Requests) commit.Step {
	return func(ctx context.Context, b *commit.Batch) (busy bool, _ error) {
		request := requests.NextRepair()
		if request == nil {
			return false, nil
		}
		t, err := l.tableToRepair(request)
		if err != nil {
			requests.Finish(err)
			return true, nil
		}
		if l.opts.Plan.Watermark().InsideCommit() {
			return false, nil
		}
		done := false
		if t.Stream().InStep() && t.Stream().State() == tables.Streaming && len(t.Load().Record().Repair) == 0 {
			done, err = l.repair(ctx, newRound(b), t, request.Keys)
		}
		switch {
		case done, fault.ScopeOf(err) == fault.Table:
		case err != nil && !errors.Is(err, source.ErrBusy):
			return false, err
		default:
			done, err = queueRepair(t, request.Keys)
			if !done && err == nil {
				return false, nil
			}
		}
		requests.Finish(err)
		return true, nil
	}
}

func (l *Loader) tableToRepair(request *offsets.Request) (*tables.Table, error) {
	if len(request.Topics) != 1 || len(request.Keys) > offsets.MaxRepairKeys {
		return nil, fmt.Errorf("a repair names one table and at most %d keys", offsets.MaxRepairKeys)
	}
	t, err := l.opts.Plan.TableWithID(request.Topics[0])
	switch {
	case err != nil:
		return nil, err
	case t.Feed() == nil:
		record := t.Record()
		return nil, fmt.Errorf("table %q is %s; `ctcast offsets show` says why", t.Name(), record.Status())
	case l.opts.Plan.Database().RowsLag:
		return nil, errors.New("this source's tables may lag their changes, so a row read now could undo a change; run " + fault.Command("snapshot", t.Name()))
	case !t.Feed().FindsRows():
		return nil, errors.New("the table has no key by which rows can be found; run " + fault.Command("snapshot", t.Name()))
	}
	return t, nil
}

// queueRepair reports whether the keys fit into the table's record. If not, the request
// waits for room as long as the table gets on, and is otherwise refused.
func queueRepair(t *tables.Table, keys [][]byte) (queued bool, refused error) {
	const mostBytes = 200 << 10
	waiting, size := t.Load().Record().Repair, 0
	for _, key := range slices.Concat(waiting, keys) {
		size += len(key)
	}
	triedInVain := len(waiting) == 0 && t.Stream().InStep()
	switch {
	case size <= mostBytes:
		t.Load().QueueRepair(keys...)
		return true, nil
	case triedInVain || t.Hold() != nil || t.Stream().State() == tables.AwaitingLoad:
		return false, fmt.Errorf("the table cannot be read just now, and too many keys would wait for it; repair it later, or run %s",
			fault.Command("snapshot", t.Name()))
	}
	return false, nil
}

func (l *Loader) takeQueuedRepair(ctx context.Context, r *round, t *tables.Table) error {
	queued := t.Load().Record().Repair
	keys := queued[:min(len(queued), offsets.MaxRepairKeys)]
	done, err := l.repair(ctx, r, t, keys)
	if done {
		l.setbacks.clear(t)
		t.Load().FinishRepair(len(keys))
	}
	return err
}

// repair publishes the rows of some keys, or nothing yet. It deletes a key only
// if the table lacks it both before and after a check that no row is hidden.
func (l *Loader) repair(ctx context.Context, r *round, t *tables.Table, keys [][]byte) (done bool, _ error) {
	for range 2 {
		missing := decodeKeys(t.Feed(), keys)
		present, err := l.lookUp(ctx, t, missing, l.opts.Source.FindRows)
		if err != nil {
			return false, err
		}
		a := l.attempts.of(t)
		if len(missing) == 0 || a.visibility.proven && a.absent.covers(missing) {
			a.absent = nil
			err := t.Load().Repair(func() error { return l.writeRepair(r, t, present, missing.rows()) })
			return err == nil, err
		}
		a.absent = missing
		a.visibility.forget()
		if visible, err := l.checks.rowsVisible(ctx, r, t); !visible {
			return false, err
		}
	}
	return false, nil
}

// writeKeys deletes first, so that a consumer which ignores letter case does
// not lose the row that replaces a key.
func (l *Loader) writeKeys(r *round, t *tables.Table, present, missing []source.Row) error {
	first := r.batch.Len()
	if err := l.opts.Writer.WriteRows(r.batch, t, source.Delete, missing); err != nil {
		return err
	}
	if err := l.opts.Writer.WriteRows(r.batch, t, source.Read, present); err != nil {
		r.batch.Truncate(first)
		return err
	}
	return nil
}

func (l *Loader) writeRepair(r *round, t *tables.Table, present, missing []source.Row) error {
	if err := l.writeKeys(r, t, present, missing); err != nil {
		return err
	}
	r.advance(t, len(present)+len(missing))
	t.Announce(slog.LevelInfo, "repaired keys", slog.Int("rows", len(present)), slog.Int("deletes", len(missing)))
	return nil
}
