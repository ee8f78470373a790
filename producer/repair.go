package producer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// repair carries out the first request if it is a repair, as one chunk that
// commits with the request's offset. It waits while the table is catching up.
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
	if !s.inStep(t) || s.state.Watermark.InsideCommit() {
		return false, nil
	}
	present, missing, err := s.lookUp(ctx, t, request.Keys, s.src.FindRows)
	if err != nil && !holdsTable(err) {
		return false, err
	}
	b := s.committer.newBatch()
	if err == nil {
		err = s.writeRepair(b, t, present, missing)
	}
	if s.finishRequest(err); err != nil {
		return true, nil
	}
	s.unsettle(t)
	s.countOmitted(b)
	s.announce(slog.LevelInfo, t, "repaired keys", slog.Int("rows", len(present)), slog.Int("deletes", len(missing)))
	return true, s.submit(ctx, b)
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
func (s *session) writeRepair(b *batch, t *table, present, missing []source.Row) error {
	t.Generation++
	s.touched[t] = true
	if err := s.writer.writeRows(b, t, source.Delete, missing, s.positionOf(t)); err != nil {
		return err
	}
	return s.writer.writeRows(b, t, source.Read, present, s.positionOf(t))
}

type finder func(context.Context, source.RowQuery, []source.Row) ([]source.Row, error)

// lookUp sorts encoded keys into the rows that the table has and the keys that
// it lacks. The server takes 'abc' and 'ABC' for one key, and Kafka for two, so
// a key is present only if its bytes are equal. Another producer's keys are ignored.
func (s *session) lookUp(ctx context.Context, t *table, keys [][]byte, find finder) (present, missing []source.Row, err error) {
	f := t.feed
	wanted := make(map[string]source.Row, len(keys))
	var rows []source.Row
	for _, key := range keys {
		if row, err := f.encoder.DecodeKey(key, f.keyID); err == nil && wanted[string(key)] == nil {
			wanted[string(key)], rows = row, append(rows, row)
		}
	}
	found, err := find(ctx, source.RowQuery{Capture: &f.capture, Mark: s.state.Mark, Key: f.index.Columns}, rows)
	if err != nil {
		return nil, nil, err
	}
	for _, row := range found {
		if key, err := f.encoder.AppendKey(nil, f.keyID, row); err == nil && wanted[string(key)] != nil {
			delete(wanted, string(key))
			present = append(present, row)
		}
	}
	for _, row := range wanted {
		missing = append(missing, row)
	}
	return present, missing, nil
}
