package codec

import "github.com/ctcast/ctcast/source"

// OverflowingColumns returns the columns in which a time outside the years 1677 to 2262 is refused.
func (e *Encoder) OverflowingColumns() (names []string) {
	for i := 0; e.debezium != nil && i < len(e.fields); i++ {
		c := e.debezium.cellOf(i)
		if c.mayOverflow() {
			names = append(names, c.column.Name)
		}
	}
	return names
}

func (c *cell) mayOverflow() bool {
	alwaysFits := c.column.Kind == source.Time || c.column.SQLType == "smalldatetime"
	return c.unit == nano && c.modes.TimeOverflow == "" && !alwaysFits
}
