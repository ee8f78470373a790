package codec_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// The places of keyedTable's columns.
const (
	idColumn = iota
	regionColumn
	serialColumn
	priceColumn
	blobColumn
)

func valueEncodings() []schema.Encoding {
	return []schema.Encoding{schema.NativeAvro, schema.DebeziumAvro, schema.DebeziumJSON}
}

func keyedTable(format schema.Format, key ...int) schema.Table {
	table := tableOf([]source.Column{
		{Name: "id", SQLType: "int", Kind: source.Int32},
		{Name: "region", SQLType: "varchar(20)", Kind: source.Text, Nullable: true},
		{Name: "serial", SQLType: "bigint", Kind: source.Int64},
		{Name: "price", SQLType: "decimal(9,2)", Kind: source.Decimal, Precision: 9, Scale: 2},
		{Name: "blob", SQLType: "varbinary(4)", Kind: source.Binary},
	})
	table.Format = format
	for _, column := range key {
		table.Key = append(table.Key, schema.KeyField{Column: column, Nullable: table.Columns[column].Nullable})
	}
	return table
}

func keyedRow(id int64, region source.Value) source.Row {
	return source.Row{number(id), region, number(1 << 40), text("-1.50"), text("\x00")}
}

func TestEachKeyFormatHasItsBytesUnderEveryFormatOfValues(t *testing.T) {
	frame := fmt.Sprintf("\x00\x00\x00\x00%c", keyID)
	bare := func(encoding schema.KeyEncoding) schema.KeyFormat {
		return schema.KeyFormat{Encoding: encoding, Bare: true}
	}
	row := keyedRow(-2, text(`"wést"`))
	for _, c := range []struct {
		format schema.KeyFormat
		key    []int
		want   string
	}{
		{schema.KeyFormat{Encoding: schema.IntegerKey}, []int{idColumn}, "\xff\xff\xff\xfe"},
		{schema.KeyFormat{Encoding: schema.LongKey}, []int{idColumn}, "\xff\xff\xff\xff\xff\xff\xff\xfe"},
		{schema.KeyFormat{Encoding: schema.LongKey}, []int{serialColumn}, "\x00\x00\x01\x00\x00\x00\x00\x00"},
		{schema.KeyFormat{Encoding: schema.StringKey}, []int{regionColumn, idColumn, priceColumn}, `Struct{region="wést",id=-2,price=-1.50}`},
		{bare(schema.StringKey), []int{idColumn}, "-2"},
		{bare(schema.StringKey), []int{regionColumn}, `"wést"`},
		{bare(schema.DebeziumJSONKey), []int{idColumn}, `{"schema":{"type":"int32","optional":false},"payload":-2}`},
		{bare(schema.DebeziumJSONKey), []int{regionColumn}, `{"schema":{"type":"string","optional":true},"payload":"\"wést\""}`},
		{bare(schema.DebeziumAvroKey), []int{idColumn}, frame + "\x03"},
		{bare(schema.NativeAvroKey), []int{regionColumn}, frame + "\x02\x0e" + `"wést"`},
		{schema.KeyFormat{Encoding: schema.NativeAvroKey}, []int{idColumn}, frame + "\x03"},
		{schema.KeyFormat{Encoding: schema.DebeziumAvroKey}, []int{idColumn}, frame + "\x03"},
	} {
		for _, values := range valueEncodings() {
			table := keyedTable(schema.Format{Encoding: values, Key: c.format}, c.key...)
			encoder, name := newEncoder(t, table), fmt.Sprintf("%+v", table.Format.Key)
			record := recordOf(t, encoder, row, &codec.Event{Op: source.Create, After: row})
			wantText(t, name, record.Key, c.want)
			if _, err := encoder.DecodeKey(record.Key, keyID); err != nil {
				t.Errorf("%s: %v", name, err)
			}
			m, err := readerOf(t, table).Decode(t.Context(), record)
			if err != nil || !sameRow(m.After, row) || !sameRow(m.Key[:1], source.Row{row[c.key[0]]}) {
				t.Errorf("%s under %q is read as %+v, %v", name, values, m, err)
			}
			buffer := make([]byte, 0, 200)
			if n := testing.AllocsPerRun(5, func() { _, _ = encoder.AppendKey(buffer, keyID, row) }); n > 0 {
				t.Errorf("%s allocates %v times", name, n)
			}
		}
	}
}

func TestAKeyThatItsFormatCannotHoldIsRefused(t *testing.T) {
	for want, table := range map[string]schema.Table{
		"a bare key is the value of one": keyedTable(schema.Format{Key: schema.KeyFormat{Bare: true}}, idColumn, regionColumn),
		"cannot be bytes":                keyedTable(schema.Format{Key: schema.KeyFormat{Bare: true}}, priceColumn),
		"of the format integer":          keyedTable(schema.Format{Key: schema.KeyFormat{Encoding: schema.IntegerKey}}, serialColumn),
		"of the format long":             keyedTable(schema.Format{Key: schema.KeyFormat{Encoding: schema.LongKey}}, regionColumn),
		"has no text":                    keyedTable(schema.Format{Key: schema.KeyFormat{Encoding: schema.StringKey}}, blobColumn),
		"is not a value of --key-format": keyedTable(schema.Format{Key: schema.KeyFormat{Encoding: "short"}}, idColumn),
	} {
		_, err := codec.NewEncoder(table)
		wantError(t, err, want)
	}
}

func TestTwoRowsNeverGetOneTextAsTheirKey(t *testing.T) {
	encoder := newEncoder(t, keyedTable(schema.Format{Key: schema.KeyFormat{Encoding: schema.StringKey}}, regionColumn, idColumn))
	wantText(t, "NULL", encodeKey(t, encoder, keyedRow(1, source.Value{})), "Struct{id=1}")
	wantText(t, "empty", encodeKey(t, encoder, keyedRow(1, text(""))), "Struct{region=,id=1}")
	_, err := encoder.AppendKey(nil, 0, keyedRow(1, text("a,id=2")))
	wantError(t, err, "could get the same text")
}

func TestOnlyASharedBareKeyMayBeNull(t *testing.T) {
	null, empty := keyedRow(1, source.Value{}), keyedRow(1, text(""))
	for _, encoding := range []schema.KeyEncoding{schema.StringKey, schema.DebeziumAvroKey} {
		format := schema.Format{Key: schema.KeyFormat{Encoding: encoding, Bare: true}}
		_, err := newEncoder(t, keyedTable(format, regionColumn)).AppendKey(nil, keyID, null)
		wantError(t, err, "is NULL")
		format.Key.Shared = true
		shared := newEncoder(t, keyedTable(format, regionColumn))
		if len(encodeKey(t, shared, null)) > 0 || !shared.HasNullKey(null) || shared.HasNullKey(empty) {
			t.Errorf("%s: NULL is not the only null key", encoding)
		}
	}
}

func TestRowsWithOneSharedKeyAreToldApart(t *testing.T) {
	for _, values := range valueEncodings() {
		for _, flat := range []bool{false, true} {
			format := schema.Format{Encoding: values, Key: schema.KeyFormat{Shared: true}, Flatten: schema.Flatten{Enabled: flat}}
			table := keyedTable(format, regionColumn)
			table.Identity = []schema.KeyField{{Column: idColumn}}
			encoder, reader := newEncoder(t, table), readerOf(t, table)
			rowKeyOf := func(op source.Op, row source.Row) string {
				event := &codec.Event{Op: op, After: row}
				if op == source.Delete {
					event.Before, event.After = row, nil
				}
				record := recordOf(t, encoder, row, event)
				if flat && op == source.Delete {
					record.Value = nil
				}
				m, rowKey, err := reader.DecodeRow(t.Context(), record)
				if err != nil || !sameRow(m.Key, row[:2]) {
					t.Fatalf("%+v: %c is read as %+v, %v", format, op, m, err)
				}
				return string(rowKey)
			}
			row := keyedRow(1, text("west"))
			created := rowKeyOf(source.Create, row)
			if created != rowKeyOf(source.Delete, row) || created == rowKeyOf(source.Create, keyedRow(2, text("west"))) {
				t.Errorf("%+v: the row key %q does not go with one row", format, created)
			}
			if own, err := encoder.AppendRowKey(nil, keyID, row); err != nil || string(own) != created {
				t.Errorf("%+v: the row key is written as %q and read as %q, %v", format, own, created, err)
			}
		}
	}
}

func TestAConnectorsUpdateOfTheTablesOwnKeyIsNotTakenForOneRow(t *testing.T) {
	table := keyedTable(schema.Format{Encoding: schema.DebeziumJSON, Key: schema.KeyFormat{Shared: true}}, regionColumn)
	table.Identity = []schema.KeyField{{Column: idColumn}}
	before, after := keyedRow(1, text("west")), keyedRow(2, text("west"))
	record := recordOf(t, newEncoder(t, table), after, &codec.Event{Op: source.Update, Before: before, After: after})
	_, _, err := readerOf(t, table).DecodeRow(t.Context(), record)
	wantError(t, err, "ctcast snapshot")
}

func FuzzKeys(f *testing.F) {
	var tables []schema.Table
	for _, encoding := range schema.KeyEncodings() {
		format := schema.Format{Key: schema.KeyFormat{Encoding: encoding, Bare: true}}
		tables = append(tables, keyedTable(format, idColumn))
	}
	tables = append(tables, keyedTable(schema.Format{Key: schema.KeyFormat{Encoding: schema.StringKey}}, regionColumn, priceColumn, idColumn))
	var encoders []*codec.Encoder
	var readers []*codec.Reader
	for _, table := range tables {
		encoder := newEncoder(f, table)
		encoders, readers = append(encoders, encoder), append(readers, readerOf(f, table))
		f.Add(encodeKey(f, encoder, keyedRow(7, text("west"))))
	}
	f.Fuzz(func(t *testing.T, key []byte) {
		for i, encoder := range encoders {
			row, err := encoder.DecodeKey(key, keyID)
			if err == nil && string(encodeKey(t, encoder, row)) != string(key) || err != nil && !errors.Is(err, schema.ErrForeign) {
				t.Errorf("%q is read as %v, %v", key, row, err)
			}
			if _, failure := readers[i].Decode(t.Context(), &kgo.Record{Key: key}); err == nil && failure != nil {
				t.Errorf("the tombstone of %q fails with %v", key, failure)
			}
		}
	})
}
