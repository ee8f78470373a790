package openedge

import (
	"context"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// carry is what one page of a backlog leaves for the next, if that has the same
// capture and policy and begins at the position.
type carry struct {
	capture  *source.Capture
	policy   *policy
	position source.Position
	rows     *sqlreader.RecentRows
}

// complete makes whole rows of the page's updates, of which OpenEdge records only
// the changed and the identifying fields. The page may become shorter.
func (r *pageRead) complete(ctx context.Context) error {
	key, f := lookupKey(r.from.Capture), r.src.frontierOf(r.capture.ID)
	completion := sqlreader.Completion{
		Key:    placesOf(r.from.Capture, key),
		Recent: r.recentRows(f.swapCarry(carry{})),
		Find: func(ctx context.Context, rows []source.Row) ([]source.Row, error) {
			return r.src.FindRows(ctx, source.RowQuery{Capture: r.from.Capture, Key: key}, rows)
		},
	}
	completion.Later = func(ctx context.Context, rows []source.Row, after source.Position, each func(*source.Change) error) error {
		return r.readLater(ctx, completion.Key, rows, after, each)
	}
	lost, err := completion.Complete(ctx, r.changes)
	if err != nil {
		return err
	}
	if err := r.leaveOut(lost, key); err != nil {
		return err
	}
	r.fitLimit()
	if lost == nil && r.through().Before(r.from.Until) {
		completion.Recent.Follow(completion.Key, r.changes)
		f.swapCarry(carry{r.from.Capture, r.policy, r.through(), completion.Recent})
	}
	return nil
}

func (r *pageRead) recentRows(c carry) *sqlreader.RecentRows {
	follows := c.capture == r.from.Capture && c.policy == r.policy && c.position == r.from.After && !r.skipped
	if follows {
		return c.rows
	}
	return &sqlreader.RecentRows{}
}

// lookupKey returns the columns by which rows are looked up. It prefers the topic's key,
// and returns nil if no key is usable.
func lookupKey(capture *source.Capture) (columns []string) {
	topicKey := slices.Sorted(slices.Values(capture.Key))
	for _, key := range capture.Keys {
		isTopicKey := slices.Equal(slices.Sorted(slices.Values(key.Columns)), topicKey)
		if key.Ordered && (isTopicKey || columns == nil) {
			columns = key.Columns
		}
	}
	return columns
}

// readLater is sqlreader.Completion's Later. The change table's index of the
// identifying fields serves it.
func (r *pageRead) readLater(ctx context.Context, key []int, rows []source.Row, after source.Position, each func(*source.Change) error) error {
	db := r.src.db
	params := db.Params(r.table.number, sequenceAt(after))
	matches, terms := make([]string, len(rows)), make([]string, len(key))
	for i, row := range rows {
		for part, at := range key {
			column := r.layout.columns[at]
			terms[part] = "L." + r.changeColumn(column) + " = " + params.Operand(column, row[at])
		}
		matches[i] = strings.Join(terms, " AND ")
	}
	ending := ` WHERE K."_Source-Table-Number" = ? AND K."_Change-Sequence" IN (SELECT L."_Change-Sequence" FROM ` + r.changeTable.quoted() +
		` L WHERE L."_Change-Sequence" > ? AND (` + strings.Join(matches, " OR ") + `)) ORDER BY K."_Change-Sequence"`

	later := r.entryReader
	later.Decoder = db.NewDecoder()
	defer later.Release()
	return later.readEntries(ctx, ending, params, func(e *entry) error {
		change, err := r.layout.change(e)
		switch {
		case err == nil:
			err = each(&change)
		case e.altersFields() || e.Sequence <= r.memo.Excused:
			err = nil
		}
		if later.Bytes > r.limit.Bytes {
			later.Release()
			later.Decoder = db.NewDecoder()
		}
		return err
	})
}

// leaveOut ends the page before the first update that could not be completed, or
// fails if that comes first. An insert lacks only fields that its policy did not have.
func (r *pageRead) leaveOut(lost []int, key []string) error {
	var passed []source.Position
	for _, i := range lost {
		if r.changes[i].Op != source.Update {
			continue
		}
		sequence := sequenceAt(r.changes[i].Position)
		cause := errIncomplete(sequence, key)
		if r.excuses(sequence, cause) {
			passed = append(passed, r.changes[i].Position)
			continue
		}
		if i == 0 {
			return cause
		}
		r.endBefore(i)
		break
	}
	r.changes = slices.DeleteFunc(r.changes, func(change source.Change) bool {
		_, found := slices.BinarySearchFunc(passed, change.Position, source.Position.Compare)
		return found
	})
	return nil
}

func errIncomplete(sequence int64, key []string) error {
	if key == nil {
		return source.Errorf(source.ErrMissed, "change %d has only the fields that it changed, and the table has no key by which to find the others; "+
			"give it a unique index of published fields, and activate a policy in which those are identifying", sequence)
	}
	return source.Errorf(source.ErrMissed, "change %d has only the fields that it changed, and its row is in neither the table nor a later change, "+
		"so a delete was not recorded or key %q holds the unknown value", sequence, key)
}

// fitLimit measures the page again, as whole rows may be far larger than those that were read.
func (r *pageRead) fitLimit() {
	r.Bytes = 0
	for i, change := range r.changes {
		if i > 0 && r.Bytes >= r.limit.Bytes {
			r.endBefore(i)
			return
		}
		r.Bytes += sqlreader.RowBytes(change.Before) + sqlreader.RowBytes(change.After)
	}
}
