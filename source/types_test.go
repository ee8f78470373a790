package source_test

import (
	"testing"

	"github.com/ctcast/ctcast/source"
)

func TestOnlyKnownWideningsKeepValues(t *testing.T) {
	latin := func(sql string) source.Type { return source.Type{SQL: sql, CodePage: 1252} }
	plain := func(sql string) source.Type { return source.Type{SQL: sql} }
	for _, c := range []struct {
		from, to source.Type
		keeps    bool
	}{
		{plain("int"), plain("bigint"), true},
		{plain("bigint"), plain("int"), false},
		{plain("int"), plain("real"), false},
		{plain("real"), plain("float"), true},
		{plain("float"), plain("real"), false},
		{plain("decimal(9,2)"), plain("numeric(12,4)"), true},
		{plain("decimal(9,2)"), plain("decimal(12,1)"), false},
		{plain("decimal(9,2)"), plain("decimal(9,4)"), false},
		{plain("datetime2(3)"), plain("datetime2(7)"), true},
		{plain("datetime2(6)"), plain("datetime2(0)"), false},
		{plain("datetime"), plain("datetime2(7)"), false},
		{plain("datetime"), plain("smalldatetime"), false},
		{plain("TIMESTAMP(3)"), plain("TIMESTAMP(6)"), true},
		{plain("timestamp(3) with time zone"), plain("timestamp(6) without time zone"), false},
		{latin("varchar(6)"), latin("varchar(max)"), true},
		{latin("varchar(6)"), plain("nvarchar(6)"), true},
		{latin("text"), latin("varchar(max)"), true},
		{latin("varchar(max)"), latin("varchar(8000)"), false},
		{latin("varchar(6)"), latin("char(6)"), false},
		{latin("char(6)"), latin("char(7)"), false},
		{plain("binary(4)"), plain("binary(8)"), false},
		{plain("nvarchar(6)"), latin("varchar(6)"), false},
		{latin("varchar(6)"), source.Type{SQL: "varchar(6)", CodePage: 1251}, false},
		{latin("varchar(6)"), source.Type{SQL: "varchar(6)", CodePage: -1}, false},
		{plain("nvarchar(max)"), plain("xml"), false},
		{plain("xml"), plain("xml"), true},
	} {
		if got := c.to.KeepsValuesOf(c.from); got != c.keeps {
			t.Errorf("%v to %v keeps the values: got %t, want %t", c.from, c.to, got, c.keeps)
		}
	}
}
