package sqlreader

import (
	"encoding/base64"
	"errors"
	"slices"
	"testing"

	"github.com/ctcast/ctcast/source"
)

// orderBy is a key of an integer and a column of any kind.
func orderBy(kind uint8) *order {
	columns := []source.Column{{Kind: source.Int32}, {Kind: source.Kind(kind) % (source.Variant + 1), SQLType: "T", Precision: 9, Scale: 2}}
	return &order{columns: columns, names: []string{"a", "b"}, at: []int{0, 1}}
}

func FuzzTextThatIsDecodedSurvivesACursor(f *testing.F) {
	for kind, text := range map[source.Kind]string{
		source.Bool: "t", source.Int64: " -12", source.Float32: "1e-3", source.Decimal: "-,5", source.Text: "é\xff", source.Binary: "\x00",
		source.UUID: "00112233-4455-6677-8899-AABBCCDDEEFF", source.Time: "24.00.00", source.Zoned: "2017-04-14 07:11:15:120 - 03:30",
	} {
		f.Add(uint8(kind), text)
	}
	f.Fuzz(func(t *testing.T, kind uint8, text string) {
		o := orderBy(kind)
		row, err := new(Decoder).Row(o.columns, []Cell{{int64(1)}, {text}})
		if errors.Is(err, source.ErrUnreadable) {
			return
		}
		cursor, cursorErr := o.cursorAt(row)
		key, parseErr := o.parseCursor(cursor)
		if err := errors.Join(err, cursorErr, parseErr); err != nil || !slices.EqualFunc(key, row, Equal) {
			t.Errorf("%v came back as %v, %v", row, key, err)
		}
	})
}

func FuzzACursorIsStaleOrOnlyGivesParameters(f *testing.F) {
	dialect := Dialect{}.withDefaults()
	seeksAfter := func(o *order, text []byte) ([]seek, error) {
		return o.seeks(&dialect, source.Range{After: base64.RawURLEncoding.EncodeToString(text)})
	}
	sound := func(t testing.TB, o *order) []byte {
		cursor, err := o.cursorAt(source.Row{{State: source.Present, Int: 1}, {State: source.Present, Int: 2, Nanos: 3, Offset: 4, Bytes: []byte("5")}})
		text, decodeErr := base64.RawURLEncoding.DecodeString(cursor)
		if err := errors.Join(err, decodeErr); err != nil {
			t.Fatal(err)
		}
		return text
	}
	for kind := range uint8(source.Variant) {
		f.Add(kind, sound(f, orderBy(kind)))
	}
	f.Fuzz(func(t *testing.T, kind uint8, text []byte) {
		o := orderBy(kind)
		got, err := seeksAfter(o, text)
		if len(text) == 0 || errors.Is(err, source.ErrStaleRange) {
			return
		}
		want, wantErr := seeksAfter(o, sound(t, o))
		if err := errors.Join(err, wantErr); err != nil || !slices.EqualFunc(got, want, func(a, b seek) bool { return a.where == b.where }) {
			t.Errorf("got %v, %v; want the statements of %v", got, err, want)
		}
	})
}
