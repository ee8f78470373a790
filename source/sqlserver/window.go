package sqlserver

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/ctcast/ctcast/source"
)

// window reads changes up to one captured commit.
type window struct {
	source *Source
	end    lsn
	mark   source.Mark
	times  commitTimes
}

// ReadChanges implements source.ChangeReader.
func (w *window) ReadChanges(ctx context.Context, from source.Cursor, limit source.Limit) (source.Page, error) {
	in, columns, err := w.source.resolve(from.Capture)
	if err != nil {
		return source.Page{}, err
	}
	if err := in.checkTested(from.Capture.Where); err != nil {
		return source.Page{}, err
	}
	var page source.Page
	err = w.source.pool.do(ctx, func(c *conn) (err error) {
		if err := c.confirm(w.mark); err != nil {
			return err
		}
		b := newPageBuilder(w, in, columns, from, limit)
		// Cleanup during the read can explain a broken pair or a missing commit
		// time, so those wait for the check.
		if err := w.fill(c, b); err != nil {
			return forTable(err, in.changeName())
		}
		now, lowEnd, err := in.recheck(c)
		if err != nil {
			return err
		}
		if err := checkLowEnd(from, lowEnd); err != nil {
			return err
		}
		page, err = b.finish()
		page.Altered = now != in.stamp
		return err
	})
	return page, err
}

func (w *window) fill(c *conn, b *pageBuilder) error {
	order := strings.Join(b.in.orderColumns(), ", ")
	for _, seek := range seeks(b.in, b.after, b.until) {
		list := b.reader.selectList(order, "__$update_mask")
		if b.filter != nil {
			list += ", " + b.in.changeVerdict(&seek.args, b.filter.capture.Where)
		}
		top := seek.args.add(int64(b.rowsWanted()))
		sql := fmt.Sprintf("SELECT TOP (%s) %s FROM %s %s WHERE %s ORDER BY %s", top, list, b.in.changeName(), byRow, seek.where, order) + keepPlan
		if err := c.scan(w.source.decoder, sql, seek.args, b.add); err != nil || b.stopped() {
			return err
		}
	}
	return nil
}

// seek is a predicate that an index answers with one range.
type seek struct {
	where string
	args  params
}

func (s *seek) and(column, comparison, operand string) *seek {
	if s.where != "" {
		s.where += " AND "
	}
	s.where += strings.TrimSpace(column + " " + comparison + " " + operand)
	return s
}

// seeks cover, in order, the rows between two positions. One statement joined by OR
// would read the start of a large transaction again for every page. The first
// may repeat the few rows of the position's own seqval.
func seeks(in *instance, after, until source.Position) []*seek {
	at, end := placeOf(after), placeOf(until)
	withCommit := func(comparison string) *seek {
		s := &seek{}
		return s.and("__$start_lsn", comparison, s.args.cast(at.commit[:], lsnType))
	}
	withCommand := func(comparison string) *seek {
		s := withCommit("=")
		s.and(commandIDColumn, comparison, s.args.cast(int64(min(at.command, math.MaxInt32)), "int"))
		if comparison == ">" && until.InsideCommit() {
			s.and(commandIDColumn, "<=", s.args.cast(int64(end.command), "int"))
		}
		return s
	}
	withSeqval := func(s *seek) *seek { return s.and("__$seqval", ">=", s.args.cast(at.seqval[:], lsnType)) }

	var ranges []*seek
	switch {
	case !after.InsideCommit():
	case in.hasCommandID() && at.seqval == lastSeqval():
		ranges = append(ranges, withCommand(">"))
	case in.hasCommandID():
		ranges = append(ranges, withSeqval(withCommand("=")), withCommand(">"))
	case at.command == 0: // otherwise another table has moved the position past all of ours
		ranges = append(ranges, withSeqval(withCommit("=")))
	}
	if at.commit.compare(end.commit) < 0 {
		s := withCommit(">")
		ranges = append(ranges, s.and("__$start_lsn", "<=", s.args.cast(end.commit[:], lsnType)))
	}
	return ranges
}
