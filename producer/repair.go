package producer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// repair carries out the first request if it is a repair, as one chunk that
// commits with the request's offset. One that has to wait moves into its table's
// load, so that the requests behind it need not.
func (s *session) repair(ctx context.Context) (more bool, err error) {
	request := s.requests.first()
	if request == nil || request.Action != offsets.Repair {
		return false, nil
	}
	t, err := s.repairable(request)
	if err != nil {
		s.finishRequest(err)
		return true, nil
	}
	if s.state.Watermark.InsideCommit() {
		return false, nil
	}
	turn := loadTurn{session: s, batch: s.committer.newBatch()}
	done := false
	if s.inStep(t) && !t.standsStill() && len(t.waitingRepair()) == 0 {
		done, err = turn.repairKeys(ctx, t, request.Keys)
	}
	switch {
	case done:
		s.finishRequest(nil)
		s.countOmitted(turn.batch)
		return true, s.submit(ctx, turn.batch)
	case holdsTable(err):
		s.finishRequest(err)
		return true, nil
	case err != nil && !errors.Is(err, source.ErrBusy):
		return false, err
	}
	return s.deferRepair(t, request.Keys), nil
}

func (t *table) waitingRepair() [][]byte {
	if t.Load == nil {
		return nil
	}
	return t.Load.Repair
}

// deferRepair reports whether the request has left the queue. Keys that do not
// fit into the table's record wait there, but only while the table gets on.
func (s *session) deferRepair(t *table, keys [][]byte) bool {
	const mostBytes = 200 << 10
	waiting, size := slices.Concat(t.waitingRepair(), keys), 0
	for _, key := range waiting {
		size += len(key)
	}
	triedInVain := len(t.waitingRepair()) == 0 && s.inStep(t)
	switch {
	case size <= mostBytes:
		t.Load = cmp.Or(t.Load, &offsets.Load{})
		t.Load.Repair, s.touched[t] = waiting, true
		s.unsettle(t)
		s.finishRequest(nil)
	case triedInVain || t.Hold != nil || t.standsStill():
		s.finishRequest(fmt.Errorf("the table cannot be read just now, and too many keys would wait for it; repair it later, or run %s", command("snapshot", t.Name)))
	default:
		return false
	}
	return true
}

// takeRepair carries out the repairs that had to wait.
func (l *loadTurn) takeRepair(ctx context.Context, t *table) error {
	keys := t.Load.Repair[:min(len(t.Load.Repair), offsets.MaxRepairKeys)]
	done, err := l.repairKeys(ctx, t, keys)
	if err != nil {
		return l.readFailed(t, err)
	}
	if done {
		t.Load.Repair = t.Load.Repair[len(keys):]
		l.liftLoadHold(t)
		l.moveOn(t)
	}
	return nil
}

// repairKeys publishes the rows of some keys, or nothing yet. It deletes a key only
// if the table lacks it both before and after a check that no row is hidden.
func (l *loadTurn) repairKeys(ctx context.Context, t *table, keys [][]byte) (done bool, err error) {
	for range 2 {
		missing := t.feed.decodeKeys(keys)
		present, err := l.lookUp(ctx, t, missing, l.src.FindRows)
		if err != nil {
			return false, err
		}
		if len(missing) == 0 || t.loading.visibility.proven && t.loading.absent.covers(missing) {
			t.loading.absent = nil
			err = l.writeRepair(t, present, missing.rows())
			return err == nil, err
		}
		t.loading.absent = missing
		t.loading.visibility.forget()
		if visible, err := l.rowsVisible(ctx, t); !visible {
			return false, err
		}
	}
	return false, nil
}

func (s *session) repairable(request *request) (*table, error) {
	if len(request.Topics) != 1 || len(request.Keys) > offsets.MaxRepairKeys {
		return nil, fmt.Errorf("a repair names one table and at most %d keys", offsets.MaxRepairKeys)
	}
	t, err := s.tableWithTopic(request.Topics[0])
	switch {
	case err != nil:
		return nil, err
	case t.feed == nil:
		return nil, fmt.Errorf("table %q is %s; `ctcast offsets show` says why", t.Name, t.Status())
	case s.db.RowsLag:
		return nil, errors.New("this source's tables may lag their changes, so a row read now could undo a change; run " + command("snapshot", t.Name))
	case !t.feed.findsRows():
		return nil, errors.New("the table has no key by which rows can be found; run " + command("snapshot", t.Name))
	}
	return t, nil
}

// writeRepair deletes first, so that a consumer which ignores letter case does
// not lose the row that replaces a key.
func (l *loadTurn) writeRepair(t *table, present, missing []source.Row) error {
	t.Generation++
	l.touched[t] = true
	before := len(l.batch.records)
	err := l.writer.writeRows(l.batch, t, source.Delete, missing, l.positionOf(t))
	if err == nil {
		err = l.writer.writeRows(l.batch, t, source.Read, present, l.positionOf(t))
	}
	if err != nil {
		l.batch.truncate(before)
		return err
	}
	l.unsettle(t)
	l.advance(t, len(present)+len(missing))
	l.announce(slog.LevelInfo, t, "repaired keys", slog.Int("rows", len(present)), slog.Int("deletes", len(missing)))
	return nil
}
