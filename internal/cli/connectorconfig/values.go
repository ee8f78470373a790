package connectorconfig

import (
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// CompareColumns adds a finding for each column whose values ctcast would write otherwise
// than the connector does. The format is that of the translation's settings.
func (t *Translation) CompareColumns(format schema.Format) {
	const (
		computed = "is computed and NOT NULL. Debezium writes its value in a snapshot and a zero in changes; ctcast writes null, and makes its field optional"
		optional = "is computed. Debezium writes its value in a snapshot and null in changes; ctcast always writes null"
		overflow = "would hold its table at a value outside the years 1677 to 2262, such as 9999-12-31. " +
			"--time-overflow wrap writes what Debezium does up to 3.5, and --time-overflow clamp the nearest time"
		defaulted = "is written as its default where it is NULL, and ctcast writes null. --null-as-default keeps the old way"
	)
	for _, table := range t.selection.selected {
		outbox := t.route(table.String()).outbox
		for _, column := range t.published(table) {
			if outbox != nil && !outbox.writes(column.Name) {
				continue
			}
			name := fmt.Sprintf("%s.%s ", table, column.Name)
			isComputed := slices.ContainsFunc(table.Captures[0].Computed, func(c source.Computed) bool { return c.Name == column.Name })
			overflows, hasDefault := codec.DebeziumTraits(column, format.Debezium)
			switch {
			case isComputed && !column.Nullable:
				t.Findings = append(t.Findings, Finding{"computed-columns", name + computed, true})
			case isComputed:
				t.Findings = append(t.Findings, Finding{"computed-columns", name + optional, false})
			case overflows:
				t.Findings = append(t.Findings, Finding{"time-overflow", name + overflow, true})
			}
			if hasDefault && column.Nullable && t.replacesNulls && !format.Debezium.NullAsDefault {
				t.Findings = append(t.Findings, Finding{"null-defaults", name + defaulted, true})
			}
		}
	}
	t.sortFindings()
}
