package codec_test

import (
	"slices"
	"testing"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/source"
)

func wantDifferences(t *testing.T, from, to string, want ...codec.Difference) {
	t.Helper()
	if got, err := codec.Compare(from, to); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v (%v)\nwant %+v", got, err, want)
	}
}

func TestCompareListsColumnsWhoseAvroTypeChanged(t *testing.T) {
	table := tableOf(everyKind())
	old := newEncoder(t, table).ValueSchema()
	wantDifferences(t, old, old)

	columns := everyKind()
	columns[0].Kind, columns[0].SQLType = source.Int64, "bigint"
	columns[1] = source.Column{Name: "new one", SQLType: "int", Kind: source.Int32}
	columns[5].Precision, columns[5].Scale, columns[5].SQLType = 9, 4, "decimal(9,4)"
	columns[6].Precision, columns[6].SQLType = 20, "decimal(20,0)"
	columns[9].SQLType, columns[9].Nullable = "varbinary(max)", true
	columns[14].Kind, columns[14].SQLType = source.DateTime, "datetime2(3)"
	table = tableOf(slices.Delete(columns, 18, 19))
	table.MicrosecondTimes = true
	wantDifferences(t, old, newEncoder(t, table).ValueSchema(), []codec.Difference{
		{Column: "id", From: "int", To: "bigint"},
		{Column: "flag", From: "bit"},
		{Column: "Unit Price", From: "decimal(5,2)", To: "decimal(9,4)", Rescaled: true},
		{Column: "whole", From: "decimal(38,0)", To: "decimal(20,0)"},
		{Column: "time7", From: "time(7) as string", To: "time(7) as time-micros", Rescaled: true},
		{Column: "legacy", From: "datetime", To: "datetime2(3)", Rescaled: true},
		{Column: "stamp7", From: "datetime2(7) as string", To: "datetime2(7) as local-timestamp-micros", Rescaled: true},
		{Column: "variant", From: "sql_variant"},
		{Column: "new one", To: "int"},
	}...)
}

func TestCompareNamesAvroTypesForKeys(t *testing.T) {
	table := keyedByEveryKind()
	old := newEncoder(t, table)
	table.Columns[0].Kind, table.Key[2].Nullable = source.Int64, true
	wantDifferences(t, old.KeySchema(), newEncoder(t, table).KeySchema(),
		codec.Difference{Column: "id", From: "int", To: "long"},
		codec.Difference{Column: "big", From: "long", To: "nullable long"})

	_, err := codec.Compare(old.KeySchema(), old.ValueSchema())
	wantError(t, err, "cannot be compared with an envelope")
	_, err = codec.Compare(`"string"`, old.ValueSchema())
	wantError(t, err, "earlier schema")
}
