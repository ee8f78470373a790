package qlik

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/source"
)

// row takes one letter for each value, and a dash for NULL.
func row(op operation, flags mask, letters string) changeRow {
	r := changeRow{sequence: "20200102030405060000000000000000001", operation: op, mask: flags, values: make(source.Row, len(letters))}
	for i := range letters {
		if letters[i] != '-' {
			r.values[i] = source.Value{State: source.Present, Bytes: []byte{letters[i]}}
		}
	}
	return r
}

// spell shows a value that was not supplied as a question mark.
func spell(image source.Row) (letters string) {
	for _, value := range image {
		letters += [...]string{source.Null: "-", source.Present: string(value.Bytes), source.Unavailable: "?"}[value.State]
	}
	return letters
}

func TestRowsOfOneSequenceBecomeChanges(t *testing.T) {
	layout := maskLayout{columns: []int{7, 8, 9}, first: 7, end: 10}
	last, key := mask{0, 2}, mask{0x80}
	for name, test := range map[string]struct {
		rows []changeRow
		want string
	}{
		"the before image may come second":     {[]changeRow{row('U', last, "abd"), row('B', nil, "abc")}, "u abc>abd [2]"},
		"a flagged NULL is a NULL":             {[]changeRow{row('B', nil, "abc"), row('U', last, "ab-")}, "u abc>ab- [2]"},
		"an unflagged NULL was not supplied":   {[]changeRow{row('B', nil, "a-c"), row('U', last, "a-d")}, "u a?c>a?d [2]"},
		"one image lends to the other":         {[]changeRow{row('B', nil, "-bc"), row('U', last, "a-d")}, "u abc>abd [2]"},
		"without a mask the images decide":     {[]changeRow{row('B', nil, "ab-"), row('U', nil, "a--")}, "u ab->a-- [1]"},
		"without either all may have changed":  {[]changeRow{row('U', nil, "a-c")}, "u >a-c [0 1 2]"},
		"a mask past the columns is ignored":   {[]changeRow{row('B', nil, "abc"), row('U', mask{0, 4}, "ab-")}, "u abc>ab- [2]"},
		"a mask among the headers is ignored":  {[]changeRow{row('B', nil, "abc"), row('U', mask{4}, "ab-")}, "u abc>ab- [2]"},
		"a mask that misses a change is too":   {[]changeRow{row('B', nil, "abc"), row('U', last, "ax-")}, "u abc>ax- [1 2]"},
		"a delete may have only its key":       {[]changeRow{row('D', key, "a-c")}, "d a?c> []"},
		"a delete precedes its insert":         {[]changeRow{row('I', nil, "x--"), row('D', nil, "a--")}, "d a--> [], c >x-- []"},
		"a before image alone changes nothing": {[]changeRow{row('B', nil, "abc")}, ""},
	} {
		changes, err := layout.appendChanges(nil, test.rows)
		var got []string
		for i, c := range changes {
			if got = append(got, fmt.Sprintf("%c %s>%s %v", c.Op, spell(c.Before), spell(c.After), c.Changed)); i > 0 && !changes[i-1].Position.Before(c.Position) {
				t.Errorf("%s: positions do not rise", name)
			}
		}
		if got := strings.Join(got, ", "); err != nil || got != test.want {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, test.want)
		}
	}
	for op, want := range map[operation]error{opTruncate: source.ErrGap, 'X': source.ErrUnreadable, 0: source.ErrUnreadable} {
		if _, err := layout.appendChanges(nil, []changeRow{row(op, nil, "---")}); !errors.Is(err, want) {
			t.Errorf("operation %q gives %v, want %v", op, err, want)
		}
	}
}

func FuzzNoMaskHidesOrAltersAChangedValue(f *testing.F) {
	f.Add([]byte{0, 2}, "abc", "ab-")
	f.Add([]byte{0x80, 0, 0, 1}, "a-c", "xyc")
	f.Fuzz(func(t *testing.T, flags []byte, before, after string) {
		width := min(len(before), len(after))
		layout, old, fresh := maskLayout{first: 7, end: 7 + width}, make(source.Row, width), make(source.Row, width)
		for i := range width {
			layout.columns = append(layout.columns, 7+i)
			old[i], fresh[i] = row(0, nil, before[i:i+1]).values[0], row(0, nil, after[i:i+1]).values[0]
		}
		images := []changeRow{row(opBefore, nil, ""), row(opUpdate, flags, "")}
		images[0].values, images[1].values = old, fresh
		changes, err := layout.appendChanges(nil, images)
		if err != nil || len(changes) != 1 {
			t.Fatalf("got %v, %v", changes, err)
		}
		for i, value := range changes[0].After {
			differs := before[i] != '-' && before[i] != after[i]
			if after[i] != '-' && (string(value.Bytes) != after[i:i+1] || differs && !slices.Contains(changes[0].Changed, i)) {
				t.Errorf("column %d is %q, and the changed ones are %v", i, value.Bytes, changes[0].Changed)
			}
		}
	})
}

func FuzzAMemoIsWrittenAlikeOrIsAGap(f *testing.F) {
	f.Add(string(memo{Older: 2}.with(3, "20200102030405060000000000000000001", time.Unix(1e9, 0)).text()))
	f.Fuzz(func(t *testing.T, text string) {
		m, err := parseMemo(source.Memo(text))
		if errors.Is(err, source.ErrGap) {
			return
		}
		if again, errAgain := parseMemo(m.text()); err != nil || errAgain != nil || again != m {
			t.Errorf("%+v (%v) came back as %+v (%v)", m, err, again, errAgain)
		}
	})
}
