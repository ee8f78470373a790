package openedge

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// pageRead is one read of one table's changes.
type pageRead struct {
	entryReader
	from  source.Cursor
	limit source.Limit
	memo  memo
	// topicKey has the places of the topic's key columns in a row.
	topicKey []int

	changes []source.Change
	// expected is the most changes that the page can have.
	expected int
	// markers are those of the page's entries, of which some are not changes.
	markers []marker
	// policy is that of all the changes.
	policy *policy
	// full says that the page ends before the stretch that was asked for.
	full bool
	// altered says that the page has passed a change to the table's fields, and
	// skipped that it begins with a change that cannot be published.
	altered, skipped bool
	// transaction is the last change's transaction as text, and transactionID is its number.
	transaction   []byte
	transactionID int64
}

// ReadChanges implements source.Sequences. A page is a stretch of numbers, so it
// never ends between the two rows of an update.
func (s *Source) ReadChanges(ctx context.Context, from source.Cursor, limit source.Limit) (source.Page, error) {
	page, err := s.readPage(ctx, from, limit)
	switch {
	case errors.Is(err, source.ErrGap):
		s.forget(from.Capture.ID)
	case errors.Is(err, source.ErrBusy):
		// An application may keep a row locked for long.
		s.frontierOf(from.Capture.ID).block(func(ctx context.Context) error {
			_, err := s.readPage(ctx, from, limit)
			return err
		})
	}
	return page, err
}

func (s *Source) readPage(ctx context.Context, from source.Cursor, limit source.Limit) (source.Page, error) {
	d, err := s.definitionOf(from.Capture)
	if err != nil {
		return source.Page{}, err
	}
	r := &pageRead{
		entryReader: entryReader{definition: d, Decoder: s.db.NewDecoder(), src: s, layout: newLayout(d, from.Capture.Columns)},
		from:        from, limit: limit, topicKey: placesOf(from.Capture, from.Capture.Key),
	}
	r.memo, err = parseMemo(from.Memo)
	if err != nil {
		return source.Page{}, err
	}
	err = r.fill(ctx)
	if !sqlreader.Temporary(err) {
		if failed := r.verify(ctx); failed != nil {
			err = failed
		}
	}
	if err != nil {
		return source.Page{}, sqlreader.ForTable(err, d.changeTable.quoted())
	}
	if len(r.markers) > 0 {
		r.memo.marker = r.markers[len(r.markers)-1]
	}
	s.db.Observe(d.capture.ID, len(r.changes), r.Bytes)
	return source.Page{Changes: r.changes, Through: r.through(), Memo: r.memo.text(), Bytes: r.Bytes, Release: r.Release}, nil
}

func (r *pageRead) fill(ctx context.Context) error {
	err := r.read(ctx, sequenceAt(r.from.After), sequenceAt(r.from.Until))
	if err != nil && (len(r.markers) == 0 || ctx.Err() != nil) {
		return err
	}
	// What came before a fault is published first. The next page meets it again.
	r.full = r.full || err != nil
	if err := r.complete(ctx); err != nil {
		return err
	}
	return r.passHoles(ctx)
}

// through is where the page ends.
func (r *pageRead) through() source.Position {
	if r.full {
		return positionAt(r.markers[len(r.markers)-1].Sequence)
	}
	return r.from.Until
}

// endBefore cuts the page before one of its changes, which must not be the first.
func (r *pageRead) endBefore(change int) {
	sequence := sequenceAt(r.changes[change].Position)
	r.markers = slices.DeleteFunc(r.markers, func(m marker) bool { return m.Sequence >= sequence })
	r.changes, r.full = r.changes[:change], true
}

func (r *pageRead) read(ctx context.Context, after, until int64) error {
	const ending = ` AND C."_Change-Sequence" > ? AND C."_Change-Sequence" <= ?` + stretchSQL
	db := r.src.db
	length := int64(db.RowsWithin(r.capture.ID, r.limit))
	r.expected = int(min(length, until-after))
	for {
		end := min(until, after+length)
		err := r.readEntries(ctx, ending, db.Params(after, end, r.table.number, after, end), r.take)
		if err != nil || end == until {
			return err
		}
		if len(r.markers) > 0 {
			r.full = true
			return nil
		}
		// A purge or a large rollback has left a long hole.
		next, err := r.src.firstMarkers(ctx, place{r.table.number, end}, until, 1)
		if next == nil {
			return err
		}
		after = next[0].Sequence - 1
	}
}

func (r *pageRead) take(e *entry) error {
	if e.altersFields() {
		r.altered, r.markers = true, append(r.markers, e.marker)
		return nil
	}
	change, err := r.layout.change(e)
	if err == nil {
		err = r.checkKeyKnown(&change)
	}
	// A change may take values from the earlier ones in its page. So those must be
	// all that happened, and have the same fields.
	breaks := err != nil || e.policy != r.policy
	if len(r.changes) > 0 && (breaks || r.Bytes > r.limit.Bytes) {
		r.full = true
		return sqlreader.ErrEnough
	}
	switch {
	case err == nil:
		change.Transaction, r.policy = r.transactionText(e.Transaction), e.policy
		r.changes = append(r.MakeRoom(r.changes, r.expected-len(r.changes)), change)
	case r.excuses(e.Sequence, err):
		r.skipped = true
	default:
		return err
	}
	r.markers = append(r.markers, e.marker)
	return nil
}

func (r *pageRead) checkKeyKnown(change *source.Change) error {
	for _, row := range [...]source.Row{change.Before, change.After} {
		if name := unknownField(r.layout.columns, r.topicKey, row); name != "" {
			return source.Errorf(source.ErrMissed, "change %d cannot be tied to one row: "+unknownKeyText, sequenceAt(change.Position), name)
		}
	}
	return nil
}

// excuses reports whether a change that cannot be published may be passed over.
func (r *pageRead) excuses(sequence int64, cause error) bool {
	if sequence > r.memo.Excused {
		return false
	}
	r.src.cfg.Logger.Warn("a change from before the table's new start is skipped: "+cause.Error(), "table", r.table.String())
	return true
}

func (r *pageRead) transactionText(id int64) []byte {
	if id != r.transactionID || r.transaction == nil {
		r.transaction, r.transactionID = strconv.AppendInt(nil, id, 10), id
	}
	return r.transaction
}

// verify checks, after the read, that nothing was purged before it, that no value
// was masked, and that the table is as listed.
func (r *pageRead) verify(ctx context.Context) error {
	if err := r.src.confirm(ctx, r.table.number, r.memo.marker); err != nil {
		return err
	}
	if err := r.src.checkUnmasked(ctx, r.table); err != nil || !r.altered {
		return err
	}
	now, err := r.src.readDefinitions(ctx)
	if err == nil && !slices.ContainsFunc(now, func(d *definition) bool { return d.capture.Version == r.capture.Version }) {
		return changedDefinition(&r.capture)
	}
	return err
}
