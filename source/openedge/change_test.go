package openedge

import (
	"errors"
	"slices"
	"testing"

	"github.com/ctcast/ctcast/source"
)

// image takes one letter for each value, and a dash for NULL.
func image(letters string) source.Row {
	row := make(source.Row, len(letters))
	for i := range row {
		if letters[i] != '-' {
			row[i] = source.Value{State: source.Present, Bytes: []byte{letters[i]}}
		}
	}
	return row
}

func FuzzNoFieldMapHidesOrAltersAChangedValue(f *testing.F) {
	f.Add([]byte{4}, int8(0), "abc", "ab-")
	f.Add([]byte{0, 0xff}, int8(-2), "a-c", "xyc")
	f.Fuzz(func(t *testing.T, flags []byte, firstBit int8, before, after string) {
		width := min(len(before), len(after))
		l := &layout{columns: make([]source.Column, width), current: &policy{level: maximumLevel}}
		for i := range width {
			l.bits = append(l.bits, int(firstBit)+i)
		}
		e := &entry{operation: opAfterUpdate, policy: l.current, fieldMap: flags}
		e.images[opBeforeUpdate], e.images[opAfterUpdate] = image(before[:width]), image(after[:width])
		change, err := l.change(e)
		if err != nil {
			t.Fatal(err)
		}
		for i, value := range change.After {
			differs := before[i] != '-' && before[i] != after[i]
			if after[i] != '-' && (string(value.Bytes) != after[i:i+1] || differs && !slices.Contains(change.Changed, i)) {
				t.Errorf("column %d is %q, and the changed ones are %v", i, value.Bytes, change.Changed)
			}
		}
	})
}

func FuzzAMemoIsWrittenAlikeOrIsAGap(f *testing.F) {
	f.Add(string(memo{marker: marker{1, 2, 3}, Policy: "p", Paused: true, Excused: 4, Edition: "e", Holes: []hole{{5, 6}}}.text()))
	f.Fuzz(func(t *testing.T, text string) {
		m, err := parseMemo(source.Memo(text))
		if errors.Is(err, source.ErrGap) {
			return
		}
		if again, errAgain := parseMemo(m.text()); err != nil || errAgain != nil || again.text() != m.text() {
			t.Errorf("%+v (%v) came back as %+v (%v)", m, err, again, errAgain)
		}
	})
}

func TestAnUnchangedArrayIsNotTakenFromTheChangeTable(t *testing.T) {
	l := &layout{columns: make([]source.Column, 2), current: &policy{level: maximumLevel}, bits: []int{0, 1}, arrays: []int{0, 1}}
	e := &entry{operation: opAfterUpdate, policy: l.current, fieldMap: []byte{2}}
	e.images[opBeforeUpdate], e.images[opAfterUpdate] = image("?a"), image("?b")
	change, err := l.change(e)
	if err != nil || change.After[0].State != source.Unavailable || string(change.After[1].Bytes) != "b" {
		t.Errorf("got %v: %v", change.After, err)
	}
}
