package sqlserver

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/ctcast/ctcast/source"
)

// changeQuery is what all pages of one table share: how its rows are selected and decoded.
type changeQuery struct {
	in      *instance
	version string
	columns []*capturedColumn
	// required says which columns cannot be NULL, so that no row needs a look at the catalog.
	required []bool
	// where is nil for a table without a filter.
	where *source.Condition
	// unused is a reader that has read nothing, which each page copies. It gives the whole
	// columns at any length.
	unused     *rowReader
	whole      []string
	hasCommand bool

	mu sync.Mutex
	// texts has a statement for each predicate that has been used.
	texts map[string]changeText
}

// changeText is a statement, and the arguments of its filter, which come last.
type changeText struct {
	sql        string
	filterArgs params
}

// changeQuery returns the table's last query if that still fits, since making one costs
// more than a small page does.
func (s *Source) changeQuery(capture *source.Capture, limit source.Limit) (*changeQuery, error) {
	if in := s.catalog.Load().instances[capture.ID]; in != nil {
		if last := in.lastQuery.Load(); last != nil && last.fits(capture, limit) {
			return last, nil
		}
	}
	in, columns, err := s.resolve(capture)
	if err != nil {
		return nil, err
	}
	if err := in.checkTested(capture.Where); err != nil {
		return nil, err
	}
	q := newChangeQuery(in, columns, capture, limit)
	in.lastQuery.Store(q)
	return q, nil
}

func newChangeQuery(in *instance, columns []*capturedColumn, capture *source.Capture, limit source.Limit) *changeQuery {
	inChange, required := make([]*column, len(columns)), make([]bool, len(columns))
	for i, c := range columns {
		inChange[i], required[i] = c.inChange, c.inSource != nil && !c.inSource.nullable
	}
	return &changeQuery{
		in: in, version: capture.Version, columns: columns, required: required, where: capture.Where, whole: limit.Whole,
		unused: newRowReader(inChange, limit), hasCommand: in.hasCommandID(), texts: map[string]changeText{},
	}
}

func (q *changeQuery) fits(capture *source.Capture, limit source.Limit) bool {
	sameName := func(ours *capturedColumn, wanted source.Column) bool { return ours.inChange.name == wanted.Name }
	return q.version == capture.Version && q.where == capture.Where && slices.EqualFunc(q.columns, capture.Columns, sameName) &&
		q.unused.valueBytes == limit.ValueBytes && slices.Equal(q.whole, limit.Whole)
}

// statement selects the first rows of a range.
func (q *changeQuery) statement(of changeRange, rows int) (string, params) {
	q.mu.Lock()
	defer q.mu.Unlock()
	text, known := q.texts[of.where]
	if !known {
		text = q.newText(of)
		q.texts[of.where] = text
	}
	return text.sql, slices.Concat(of.args, params{int64(rows)}, text.filterArgs)
}

func (q *changeQuery) newText(of changeRange) changeText {
	args := make(params, len(of.args))
	top := args.add(nil)
	order := strings.Join(q.in.orderColumns(), ", ")
	list := q.unused.selectList(order, "__$update_mask")
	if q.where != nil {
		list += ", " + q.in.changeVerdict(&args, q.where)
	}
	sql := fmt.Sprintf("SELECT TOP (%s) %s FROM %s %s WHERE %s ORDER BY %s", top, list, q.in.changeName(), byRow, of.where, order)
	return changeText{sql + keepPlan, args[len(of.args)+1:]}
}

// changeRange is a range of a change table's clustered index.
type changeRange struct {
	where string
	args  params
	// repeats says that it may begin with the few rows of the position's own seqval.
	repeats bool
}

// The predicates of a changeRange.
const (
	inCommit      = `__$start_lsn = CAST(@p1 AS binary(10))`
	restOfCommit  = inCommit + ` AND __$seqval >= CAST(@p2 AS binary(10))`
	restOfCommand = inCommit + ` AND __$command_id = CAST(@p2 AS int) AND __$seqval >= CAST(@p3 AS binary(10))`
	laterCommands = inCommit + ` AND __$command_id > CAST(@p2 AS int) AND __$command_id <= CAST(@p3 AS int)`
	laterCommits  = `__$start_lsn > CAST(@p1 AS binary(10)) AND __$start_lsn <= CAST(@p2 AS binary(10))`
)

// rangesBetween returns ranges that cover, in order, the rows between two positions. One statement joined by OR
// would read the start of a large transaction again for every page.
func (q *changeQuery) rangesBetween(after, until source.Position) (ranges []changeRange) {
	at, end := placeOf(after), placeOf(until)
	command, lastCommand := int64(min(at.command, math.MaxInt32)), int64(math.MaxInt32)
	if until.InsideCommit() {
		lastCommand = int64(end.command)
	}
	switch {
	case !after.InsideCommit():
	case q.hasCommand:
		if at.seqval != lastSeqval() {
			ranges = append(ranges, changeRange{restOfCommand, params{at.commit[:], command, at.seqval[:]}, true})
		}
		ranges = append(ranges, changeRange{laterCommands, params{at.commit[:], command, lastCommand}, false})
	case at.command == 0: // otherwise another table has moved the position past all of ours
		ranges = append(ranges, changeRange{restOfCommit, params{at.commit[:], at.seqval[:]}, true})
	}
	if at.commit.compare(end.commit) < 0 {
		ranges = append(ranges, changeRange{laterCommits, params{at.commit[:], end.commit[:]}, false})
	}
	return ranges
}
