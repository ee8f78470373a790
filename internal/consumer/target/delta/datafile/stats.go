package datafile

import (
	"encoding/json"
	"strconv"

	"github.com/parquet-go/parquet-go"

	"github.com/ctcast/ctcast/source"
)

// Boundable reports whether every reader takes the type's bounds from JSON
// exactly. A rounded bound would make a reader skip a file that it needs.
func (t Type) Boundable() bool {
	return t.Name == String || t.kind == source.Int32 || t.kind == source.Int64 || t.kind == source.Date
}

type statistics struct {
	rows    int64
	columns []bounds
}

type bounds struct {
	Column
	index    int
	order    parquet.Type
	min, max parquet.Value
	nulls    int64
}

func newStatistics(columns []Column, bounded []int) statistics {
	var s statistics
	for _, i := range bounded {
		s.columns = append(s.columns, bounds{Column: columns[i], index: i, order: columns[i].Type.node().Type()})
	}
	return s
}

func (s *statistics) include(row Row) {
	s.rows++
	for i := range s.columns {
		b := &s.columns[i]
		v := row[b.index]
		if v.IsNull() {
			b.nulls++
			continue
		}
		if b.min.IsNull() || b.order.Compare(v, b.min) < 0 {
			b.min = v.Clone()
		}
		if b.max.IsNull() || b.order.Compare(v, b.max) > 0 {
			b.max = v.Clone()
		}
	}
}

func (s *statistics) marshal() (string, error) {
	stats := struct {
		Rows  int64                      `json:"numRecords"`
		Min   map[string]json.RawMessage `json:"minValues,omitempty"`
		Max   map[string]json.RawMessage `json:"maxValues,omitempty"`
		Nulls map[string]int64           `json:"nullCount,omitempty"`
	}{s.rows, map[string]json.RawMessage{}, map[string]json.RawMessage{}, map[string]int64{}}
	for _, b := range s.columns {
		stats.Nulls[b.Name] = b.nulls
		if !b.min.IsNull() {
			stats.Min[b.Name], stats.Max[b.Name] = b.json(b.min), b.json(b.max)
		}
	}
	text, err := json.Marshal(stats)
	return string(text), err
}

func (b bounds) json(v parquet.Value) json.RawMessage {
	switch b.Type.Name {
	case String:
		text, _ := json.Marshal(string(v.ByteArray())) // Strings always marshal.
		return text
	case Date:
		return strconv.AppendQuote(nil, string(appendText(nil, source.Date, source.Value{Int: int64(v.Int32())})))
	case Long:
		return strconv.AppendInt(nil, v.Int64(), 10)
	default:
		return strconv.AppendInt(nil, int64(v.Int32()), 10)
	}
}
