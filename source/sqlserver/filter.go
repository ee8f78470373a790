package sqlserver

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/ctcast/ctcast/internal/client/mssqlclient"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/rowfilter"
	"github.com/ctcast/ctcast/source/sqlserver/internal/tds"
)

// A statement selects one of these beside each row. None is zero, which is what the server
// makes of any expression over a masked column.
const (
	rowOutside = 1
	rowInside  = 2
	// nullSuspect is added for a change row whose NULL may stand for a value.
	nullSuspect = 2
)

// untestableColumns says which captured columns no condition may test, and why.
func (d *definition) untestableColumns() (reasons map[string]string) {
	for _, captured := range d.columns {
		c := captured.inChange
		isLarge := c.length == unlimited || c.isOldLOB() || c.systemType == typeCLR || c.userType == userTypeVector
		if !isLarge {
			continue
		}
		if reasons == nil {
			reasons = map[string]string{}
		}
		reasons[c.name] = fmt.Sprintf("has type %s, whose old values change rows may lack", c.describe().SQLType)
	}
	return reasons
}

// binder is a rowfilter.Binder for one statement.
type binder struct {
	in   *instance
	args *params
	// onChanges says that the statement reads the change table.
	onChanges bool
}

// columnOf returns the column that the statement reads. Text always has the type of the
// source's column, so that the table and its change rows are judged alike.
func (b binder) columnOf(tested source.Column) *column {
	c := b.in.column(tested.Name)
	if !b.onChanges {
		return c.inSource
	}
	if tested.Kind == source.Text {
		return &column{name: c.inChange.name, columnType: c.inSource.columnType}
	}
	return c.inChange
}

// Column implements rowfilter.Binder. Only LIKE can tell padded text from trimmed.
func (b binder) Column(test *source.Condition) string {
	c := b.columnOf(test.Column)
	if test.Operator == source.Like {
		return selectPadded(c)
	}
	return mssqlclient.QuoteName(c.name)
}

// Value implements rowfilter.Binder.
func (b binder) Value(tested source.Column, value source.Value) string {
	c := b.columnOf(tested)
	return c.bindWide(b.args, value, c.holdsText(value.Bytes))
}

// bindWide is bind for any value of the column's kind. It takes the widest type of the
// column's family, as its own could cut the value short or overflow. Text that is not
// in the column's code page goes as Unicode, or the server would put in other characters.
func (c *column) bindWide(args *params, v source.Value, inCodePage bool) string {
	switch _, kind := c.baseType(); {
	case kind == source.Int32:
		return args.cast(v.Int, "bigint")
	case kind == source.Decimal:
		return args.cast(string(v.Bytes), fmt.Sprintf("decimal(%d,%d)", c.precision, c.scale))
	case kind == source.Binary:
		return castBytes(args, v.Bytes, sized("varbinary", maxInlineBytes))
	case kind == source.Text && c.isNarrow() && inCodePage:
		return fmt.Sprintf("CAST(%s COLLATE %s AS varchar(%d))", args.add(string(v.Bytes)), c.collation, maxInlineBytes)
	case kind == source.Text:
		return fmt.Sprintf("CAST(%s COLLATE %s AS nvarchar(%d))", args.add(string(v.Bytes)), c.collation, maxInlineBytes/2)
	case kind == source.Millis:
		wide := column{columnType: &columnType{systemType: typeDateTime}}
		return wide.bind(args, v)
	default:
		return c.bind(args, v)
	}
}

func (c *column) isNarrow() bool { return c.systemType == typeChar || c.systemType == typeVarChar }

// holdsText reports whether the column is known to have room for each character of a text.
func (c *column) holdsText(text []byte) bool {
	if !c.isNarrow() || c.codePage == codePageUTF8 {
		return true
	}
	return !slices.ContainsFunc([]rune(string(text)), func(r rune) bool {
		_, inLatin1 := charmap.Windows1252.EncodeRune(r)
		return r >= utf8.RuneSelf && (c.codePage != codePageLatin1 || !inLatin1)
	})
}

// checkTested fails unless the table still has the columns of some conditions, any of which may be nil.
func (in *instance) checkTested(conditions ...*source.Condition) error {
	for _, condition := range conditions {
		if condition == nil {
			continue
		}
		for _, tested := range condition.Columns() {
			c := in.column(tested.Name)
			if c == nil || c.inSource == nil {
				return errChanged(in.name)
			}
			if err := c.checkApplied(); err != nil {
				return err
			}
		}
	}
	return nil
}

func insideIf(predicate string) string {
	return fmt.Sprintf("CASE WHEN %s THEN %d ELSE %d END", predicate, rowInside, rowOutside)
}

// verdictOf is insideIf for a predicate that may be empty.
func verdictOf(predicate string) string {
	if predicate == "" {
		return fmt.Sprint(rowInside)
	}
	return insideIf(predicate)
}

// conditions returns the predicate that the query's rows must meet, or "".
func (r *tableRead) conditions(args *params) string {
	b := binder{in: r.in, args: args}
	var terms []string
	for _, c := range []*source.Condition{r.query.Capture.Where, r.query.Only} {
		if c != nil {
			terms = append(terms, rowfilter.SQL(c, b))
		}
	}
	if except := r.query.Except; except != nil {
		// NOT would also leave out the rows for which the condition is unknown.
		terms = append(terms, fmt.Sprintf("%s = %d", insideIf(rowfilter.SQL(except, b)), rowOutside))
	}
	return strings.Join(terms, " AND ")
}

// changeVerdict returns what to select beside each change row of a filtered table.
func (in *instance) changeVerdict(args *params, filter *source.Condition) string {
	predicate := rowfilter.SQL(filter, binder{in: in, args: args, onChanges: true})
	var suspects []string
	testsSuspectForNull := false
	for _, tested := range filter.Columns() {
		if c := in.column(tested.Name).inSource; !c.nullable || c.lateDefault {
			suspects = append(suspects, mssqlclient.QuoteName(tested.Name)+" IS NULL")
			testsSuspectForNull = testsSuspectForNull || testsForNull(filter, tested)
		}
	}
	switch {
	case len(suspects) == 0:
		return insideIf(predicate)
	case testsSuspectForNull:
		return fmt.Sprintf("%s + %d * %s", insideIf(predicate), nullSuspect, flag(suspects))
	}
	// Every other test of a NULL is unknown, so a condition that is true or false is so for any value in its place.
	return fmt.Sprintf("CASE WHEN %[1]s THEN %[2]d WHEN NOT (%[1]s) THEN %[3]d ELSE %[3]d + %[4]d * %[5]s END",
		predicate, rowInside, rowOutside, nullSuspect, flag(suspects))
}

func testsForNull(c *source.Condition, column source.Column) bool {
	inOperand := slices.ContainsFunc(c.Operands, func(operand *source.Condition) bool { return testsForNull(operand, column) })
	return inOperand || c.Operator == source.IsNull && c.Column == column
}

// isInside reads what insideIf or changeVerdict has selected.
func isInside(verdict *tds.Cell) (bool, error) {
	if verdict.Int == 0 {
		return false, source.Errorf(source.ErrUnreadable, "a column that its condition tests is masked for this login %s", unmaskRemedy)
	}
	return verdict.Int == rowInside || verdict.Int == rowInside+nullSuspect, nil
}

// changeFilter applies a table's filter to the rows of one page.
type changeFilter struct {
	capture *source.Capture
	// ordinals are the tested columns' bits in the update mask.
	ordinals []int
	// unread stands for the values of each change row that no event needs.
	unread source.Row
}

// newChangeFilter returns nil for a table without a filter.
func newChangeFilter(in *instance, capture *source.Capture) *changeFilter {
	if capture.Where == nil {
		return nil
	}
	f := &changeFilter{capture: capture, unread: make(source.Row, len(capture.Columns))}
	for _, tested := range capture.Where.Columns() {
		f.ordinals = append(f.ordinals, in.column(tested.Name).ordinal)
	}
	return f
}

// judge returns the verdict on one change row. Only an old image can lack a value.
func (f *changeFilter) judge(selected *tds.Cell, operation byte) (rowfilter.Verdict, error) {
	inside, err := isInside(selected)
	switch {
	case selected.Int > rowInside && (operation == opDelete || operation == opBeforeUpdate):
		return rowfilter.Unknown, err
	case inside:
		return rowfilter.Inside, err
	default:
		return rowfilter.Outside, err
	}
}

// apply takes a change, and the verdicts on its last change row and on the first half of an update.
func (f *changeFilter) apply(change *source.Change, firstHalf, last rowfilter.Verdict, mask []byte) {
	before, after := firstHalf, last
	switch {
	case change.Op == source.Create:
		before = rowfilter.Outside
	case change.Op == source.Delete:
		before, after = last, rowfilter.Outside
	case before == rowfilter.Unknown && !slices.ContainsFunc(f.ordinals, func(ordinal int) bool { return maskHas(mask, ordinal) }):
		before = after
	}
	rowfilter.Apply(change, f.capture, before, after)
}

// rowsPerStatement returns the greatest paddedWidth of rows whose values one statement can take
// beside those of a condition. The server allows 2,100 parameters in all.
func rowsPerStatement(valuesPerRow int) int {
	const mostValues = 1600
	return paddedWidth(mostValues/valuesPerRow+1) / 8
}

// MatchRows implements source.RowMatcher.
func (s *Source) MatchRows(ctx context.Context, capture *source.Capture, condition *source.Condition, rows []source.Row) ([]bool, error) {
	in, _, err := s.resolve(capture)
	if err != nil {
		return nil, err
	}
	if err := in.checkTested(condition); err != nil {
		return nil, err
	}
	perStatement := rowsPerStatement(len(condition.Columns()))
	matches := make([]bool, len(rows))
	err = s.pool.do(ctx, func(c *conn) error {
		for first := 0; first < len(rows); first += perStatement {
			sql, args := in.matchStatement(condition, rows[first:min(first+perStatement, len(rows))])
			err := c.query(sql, args, func(row record) error {
				matches[first+int(row.int(0))] = true
				return nil
			})
			if err != nil {
				return forTable(err, in.sourceName())
			}
		}
		return nil
	})
	return matches, err
}

// matchStatement selects the numbers of the rows that match. It repeats some rows, so that
// few texts serve all counts.
func (in *instance) matchStatement(condition *source.Condition, rows []source.Row) (string, params) {
	var args params
	b, tested := binder{in: in, args: &args}, condition.Columns()
	names := []string{rowNumberColumn}
	for _, c := range tested {
		names = append(names, mssqlclient.QuoteName(b.columnOf(c).name))
	}
	tuples := make([]string, paddedWidth(len(rows)))
	for n := range tuples {
		values := []string{fmt.Sprint(n)}
		for i, value := range rows[n%len(rows)] {
			values = append(values, b.columnOf(tested[i]).bindStored(&args, value))
		}
		tuples[n] = "(" + strings.Join(values, ", ") + ")"
	}
	return fmt.Sprintf("SELECT %[1]s FROM (VALUES %[2]s) given (%[3]s) WHERE %[1]s < %[4]s AND %[5]s", rowNumberColumn,
		strings.Join(tuples, ", "), strings.Join(names, ", "), args.add(int64(len(rows))), rowfilter.SQL(condition, b)), args
}

// bindStored binds a value that the column once had. One that no longer fits becomes NULL.
func (c *column) bindStored(args *params, v source.Value) string {
	switch sqlType, kind := c.baseType(); {
	case v.State == source.Present:
		return "TRY_" + c.bindWide(args, v, true)
	case kind == source.Text:
		return fmt.Sprintf("CAST(NULL AS %s) COLLATE %s", sqlType, c.collation)
	case kind == source.Binary:
		return "CAST(NULL AS varbinary(1))"
	default:
		return fmt.Sprintf("CAST(NULL AS %s)", sqlType)
	}
}
