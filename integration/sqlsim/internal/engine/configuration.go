package engine

import (
	"math"
	"strings"
	"sync/atomic"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
)

// The only server option that the simulator has.
const (
	textReplSizeName    = "max text repl size (B)"
	defaultTextReplSize = 65536
)

// serverOption takes a configured value into use at RECONFIGURE.
type serverOption struct{ configured, inUse atomic.Int64 }

func configureProcedure() Procedure {
	return Procedure{Name: "sp_configure", Run: configure, Params: []Param{
		{Name: "@configname", Type: sqltype.Sized(sqltype.NVarChar, 35), Required: true},
		{Name: "@configvalue", Type: intType(), Required: true},
	}}
}

// configure takes any part of the option's name, as SQL Server does.
func configure(c *Call) error {
	name, value := c.text("@configname"), c.Arg("@configvalue").Int()
	switch {
	case !strings.Contains(strings.ToLower(textReplSizeName), strings.ToLower(name)):
		return sqltype.Unsupported("the configuration option '%s'", name)
	case !c.IsSysadmin():
		return notPermitted()
	case value < -1:
		return sqltype.Errorf(15129, "'%d' is not a valid value for configuration option '%s'.", value, textReplSizeName)
	}
	c.session.engine.textReplSize.configured.Store(value)
	return nil
}

func (b *batch) reconfigure() error {
	if !b.session.isSysadmin() {
		return sqltype.Errorf(5812, "You do not have permission to run the RECONFIGURE statement.").WithClass(14)
	}
	option := &b.session.engine.textReplSize
	option.inUse.Store(option.configured.Load())
	return nil
}

func configurationRows(b *binder, _ *visit) []store.Row {
	option := &b.session.engine.textReplSize
	variant := func(n int64) sqltype.Value { return sqltype.NewVariant(intType(), sqltype.NewInt(n)) }
	return []store.Row{{
		word(textReplSizeName), variant(option.configured.Load()), variant(-1), variant(math.MaxInt32), variant(option.inUse.Load()),
	}}
}

// largeColumns returns those of a tracked table's columns that the option limits.
// SQL Server would spare any that no instance captures.
func largeColumns(t *store.Table) (positions []int) {
	for i, c := range t.Columns {
		if kind := c.Type.Kind; t.Tracked && (c.Type.IsMax() || kind.IsLegacyLOB() || kind == sqltype.XML || kind == sqltype.JSON) {
			positions = append(positions, i)
		}
	}
	return positions
}

// checkLargeValues looks only at values that differ from before, which is nil for a new row.
func (w *rowWriter) checkLargeValues(before, row store.Row) error {
	for _, i := range w.large {
		if row[i].IsNull() || before != nil && before[i] == row[i] {
			continue
		}
		if size := w.table.Columns[i].Type.DataLength(row[i]); w.largest >= 0 && int64(size) > w.largest {
			return sqltype.Errorf(7139, "Length of LOB data (%d) to be replicated exceeds configured maximum %d.", size, w.largest)
		}
	}
	return nil
}
