package sqlserver

import (
	"encoding/base64"
	"errors"
	"slices"
	"testing"

	"github.com/ctcast/ctcast/source"
)

func keyTypes() []int64 {
	return []int64{
		typeBit, typeBigInt, typeFloat, typeDecimal, typeVarChar, typeNVarChar, typeVarBinary, typeRowVersion,
		typeGUID, typeDate, typeTime, typeDateTime, typeDateTime2, typeDateTimeOffset,
	}
}

// orderBy is a key of an integer and a column of one of keyTypes.
func orderBy(choice uint8) *order {
	types := keyTypes()
	second := &column{name: "b", columnType: &columnType{systemType: types[int(choice)%len(types)], length: 20, precision: 9, scale: 2, nullable: true, collation: "Latin1_General_BIN"}}
	return &order{parts: []indexPart{{column: &column{name: "a", columnType: &columnType{systemType: typeInt}}}, {column: second, descending: true}}, at: []int{0, 1}}
}

func soundKey() source.Row {
	return source.Row{{State: source.Present, Int: 1}, {State: source.Present, Int: 2, Nanos: 3, Offset: 4, Bytes: []byte("0123456789abcdef")}}
}

func cursorText(t testing.TB, o *order, key source.Row) []byte {
	t.Helper()
	cursor, err := o.cursorAt(key)
	text, decodeErr := base64.RawURLEncoding.DecodeString(cursor)
	if err := errors.Join(err, decodeErr); err != nil {
		t.Fatal(err)
	}
	return text
}

func FuzzACursorIsStaleOrOnlyGivesParameters(f *testing.F) {
	for choice := range uint8(len(keyTypes())) {
		f.Add(choice, cursorText(f, orderBy(choice), soundKey()))
		f.Add(choice, cursorText(f, orderBy(choice), source.Row{{}, {State: source.Present, Bytes: []byte("';\xff")}}))
	}
	f.Fuzz(func(t *testing.T, choice uint8, text []byte) {
		o := orderBy(choice)
		key, err := o.parseCursor(base64.RawURLEncoding.EncodeToString(text))
		if errors.Is(err, source.ErrStaleRange) {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		// Of a key, only which parts are NULL may show in a statement.
		sound := soundKey()
		for i := range sound {
			sound[i].State = key[i].State
		}
		if got, want := o.beyond(o.operands(new(params), key)), o.beyond(o.operands(new(params), sound)); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
