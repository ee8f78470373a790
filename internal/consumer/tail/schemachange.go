package tail

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
)

// schemaChange is the part of Debezium's record that a readable line has.
type schemaChange struct {
	Source struct {
		Millis        int64  `json:"ts_ms"`
		Database      string `json:"db"`
		Schema, Table string
	}
	TableChanges []struct {
		Type  string
		Table struct {
			Columns []struct{ Name, TypeName string }
		}
	}
}

// printSchemaChange prints a record of the topic of schema changes, if it describes a selected table.
func (t *tailer) printSchemaChange(ctx context.Context, record *kgo.Record) error {
	text, err := t.decoder.SideText(ctx, record.Value)
	var change schemaChange
	if err == nil && json.Unmarshal(text, &change) != nil {
		err = fmt.Errorf("%w: it is not a schema change", schema.ErrForeign)
	}
	if err != nil {
		return t.printEvent(record, nil, err)
	}
	selected, err := t.isSelected(ctx, &change)
	if err != nil || !selected {
		return err
	}
	if t.options.JSON {
		t.line = appendPrintableJSON(t.line[:0], text)
	} else {
		t.line = appendSchemaChange(t.line[:0], &change)
	}
	return t.writeLine()
}

// isSelected tells the pipeline's tables from those of others that share the topic.
func (t *tailer) isSelected(ctx context.Context, change *schemaChange) (_ bool, err error) {
	describes := func(table offsets.Table) bool {
		schemaName, name := table.FirstParts()
		named := table.Name == change.Source.Schema+"."+change.Source.Table || schemaName == change.Source.Schema && name == change.Source.Table
		return named && strings.EqualFold(change.Source.Database, t.announcing.Pipeline.Source.Database)
	}
	// A table that was published since the state was read is not yet in it.
	if t.announcing == nil || !t.options.UntilEnd && !slices.ContainsFunc(t.announcing.Tables, describes) {
		t.announcing, err = statelog.Read(ctx, t.client, t.options.Pipeline)
		if err != nil {
			return false, err
		}
	}
	tables, _ := t.selectedTables(t.announcing) // finding the topics reports the unmatched
	return slices.ContainsFunc(tables, describes), nil
}

func appendSchemaChange(line []byte, change *schemaChange) []byte {
	line = time.UnixMilli(change.Source.Millis).UTC().AppendFormat(line, "2006-01-02T15:04:05.000Z")
	for _, c := range change.TableChanges {
		line = appendName(append(line, ' '), strings.ToLower(c.Type))
		line = appendName(append(line, ' '), change.Source.Schema+"."+change.Source.Table)
		for _, column := range c.Table.Columns {
			line = append(appendName(append(line, ' '), column.Name), ':')
			line = appendName(line, column.TypeName)
		}
	}
	return line
}
