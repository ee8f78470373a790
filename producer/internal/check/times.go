package check

import (
	"context"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

const overflowRemedy = "use --time-mode isostring, which is exact, or --time-mode microseconds, which drops the seventh digit; " +
	"--time-overflow clamp keeps the field's type and writes the nearest time that fits, but replay and audit then refuse the table"

// checkTimes names the columns whose times the format may be unable to write.
func (c *checker) checkTimes(ctx context.Context, bound []*tables.Table) {
	var periodEnds map[string]string
	finder, hasPeriods := c.pipeline.Source.(source.PeriodFinder)
	if hasPeriods && len(bound) > 0 {
		var err error
		periodEnds, err = finder.PeriodEnds(ctx)
		if err != nil {
			c.report.fail(sourceCheck, "", err)
		}
	}
	for _, t := range bound {
		c.checkTimesOf(t, periodEnds[t.Origin().ID])
	}
}

// checkTimesOf reads no rows, so only the end of a period is sure to overflow.
func (c *checker) checkTimesOf(t *tables.Table, periodEnd string) {
	overflowing := t.Feed().Encoder.OverflowingColumns()
	if outbox := t.Feed().Outbox; outbox != nil {
		overflowing = slices.DeleteFunc(overflowing, func(column string) bool { return !outbox.Encoder.Writes(column) })
	}
	switch {
	case slices.Contains(overflowing, periodEnd):
		c.report.problem(tablesCheck, t.Name(), fmt.Sprintf("column %q ends the period of a temporal table, so it holds 9999-12-31 in every row; "+
			"Debezium's NanoTimestamp ends in 2262, and the first row would hold the table", periodEnd), overflowRemedy+"; or `exclude` the column")
	case len(overflowing) > 0:
		c.report.warn(tablesCheck, t.Name(), fmt.Sprintf("columns %q are written as Debezium's NanoTimestamp, so a value outside the years 1677 to 2262, "+
			"such as 0001-01-01 or 9999-12-31, would hold the table", overflowing), "if they may have such values, "+overflowRemedy)
	}
}
