package audit

import (
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/ctcast/ctcast/source"
)

// rowOf returns the digest of a row of numbers, in which -1 is unavailable.
func rowOf(h *hasher, numbers ...int64) (d digest) {
	for _, n := range numbers {
		v := source.Value{Int: n, State: source.Present}
		if n < 0 {
			v.State = source.Unavailable
		}
		d = h.append(d, source.Int64, v)
	}
	return d
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyVersionsThatARowHadExplainADisagreement(t *testing.T) {
	h := newHasher()
	row := func(numbers ...int64) digest { return rowOf(h, numbers...) }
	for name, c := range map[string]struct {
		copy, source digest
		// history is the row before the first event and after each.
		history []digest
		agree   bool
		columns []int
	}{
		"equal":                    {row(1, 1), row(1, 1), nil, true, nil},
		"quiet":                    {row(1, 1), row(1, 2), nil, false, []int{1}},
		"lacking a value":          {row(1, -1), row(1, 2), nil, false, []int{1}},
		"lacking it on both sides": {row(1, -1), row(1, -1), nil, false, []int{1}},
		"hot and lacking it":       {row(1, -1), row(2, 2), []digest{row(1, -1), row(2, -1), row(3, -1)}, false, []int{1}},
		"an old row lacks it":      {row(1, 1), row(2, 2), []digest{row(1, -1), row(2, 2)}, true, nil},
		"a deleted row lacks it":   {row(1, 1), nil, []digest{row(1, -1), nil}, true, nil},
		"hot":                      {row(1, 1), row(3, 1), []digest{row(0, 1), row(1, 1), row(2, 1), row(3, 1), row(4, 1)}, true, nil},
		"hot and damaged":          {row(1, 9), row(3, 1), []digest{row(1, 9), row(2, 9), row(3, 9), row(4, 9)}, false, []int{1}},
		"hot and wrong in a copy":  {row(1, 9), row(2, 1), []digest{row(1, 1), row(2, 1)}, false, []int{1}},
		"inserted":                 {nil, row(1, 1), []digest{nil, row(1, 1), nil}, true, nil},
		"deleted":                  {row(1, 1), nil, []digest{row(1, 1), nil, row(2, 1)}, true, nil},
		"hot and lost in a copy":   {nil, row(2, 1), []digest{row(1, 1), row(2, 1)}, false, nil},
	} {
		t.Run(name, func(t *testing.T) {
			e, key := newEvidence(), []byte("k")
			defer e.close()
			must(t, e.copyHas(key, c.copy))
			must(t, e.sourceHas(key, c.source))
			for i := 1; i < len(c.history); i++ {
				must(t, e.topicHas(key, c.history[i-1], c.history[i]))
			}
			agree, columns := true, []int(nil)
			must(t, e.each(func(_ []byte, s suspect) error {
				want, got := s.mismatch()
				if agree = want.distance(got) == 0; len(want) == len(got) {
					columns = want.differing(got)
				}
				return nil
			}))
			if agree != c.agree || !slices.Equal(columns, c.columns) {
				t.Errorf("agree is %v with columns %v, want %v with %v", agree, columns, c.agree, c.columns)
			}
		})
	}
}

func TestAKeyThatATargetHasTwiceIsADuplicate(t *testing.T) {
	row, e := rowOf(newHasher(), 1), newEvidence()
	defer e.close()
	for _, key := range []string{"twice", "once", "thrice", "twice", "thrice", "thrice"} {
		must(t, e.targetHas([]byte(key), row))
	}
	must(t, e.sourceHas([]byte("once"), row))
	must(t, e.sourceHas([]byte("twice"), row))
	var found []string
	must(t, e.each(func(key []byte, s suspect) error {
		want, got := s.mismatch()
		found = append(found, string(key)+" "+string(new(shape).difference(key, want, got).Kind))
		return nil
	}))
	if slices.Sort(found); !slices.Equal(found, []string{"thrice duplicate", "twice duplicate"}) {
		t.Errorf("got %q", found)
	}
}

func TestSuspectsSurviveTemporaryFiles(t *testing.T) {
	const keys = 30_000
	h, e := newHasher(), newEvidence()
	defer e.close()
	wide := func(n int64) digest { return rowOf(h, slices.Repeat([]int64{n}, 50)...) }
	same, other := wide(1), wide(2)
	for i := range keys {
		must(t, e.copyHas([]byte(strconv.Itoa(i)), same))
	}
	for i := 1; i <= keys; i++ {
		row := same
		if i == 7 {
			row = other
		}
		must(t, e.sourceHas([]byte(strconv.Itoa(i)), row))
	}
	var found []string
	must(t, e.each(func(key []byte, _ suspect) error {
		found = append(found, string(key))
		return nil
	}))
	if slices.Sort(found); !slices.Equal(found, []string{"0", "30000", "7"}) {
		t.Errorf("got %.20q", found)
	}
}

func TestAWidenedTypeIsNoDifferenceButALastDigitIs(t *testing.T) {
	h := newHasher()
	hash := func(kind source.Kind, v source.Value) digest {
		v.State = source.Present
		return h.append(nil, kind, v)
	}
	decimal := func(text string) digest { return hash(source.Decimal, source.Value{Bytes: []byte(text)}) }
	for i, c := range []struct {
		a, b digest
		same bool
	}{
		{decimal("12.30"), decimal("12.3000"), true},
		{decimal("120.00"), hash(source.Int32, source.Value{Int: 120}), true},
		{hash(source.Date, source.Value{Int: 1}), hash(source.DateTime, source.Value{Int: 86400}), true},
		{hash(source.Float64, source.Value{Int: math.MinInt64}), hash(source.Float64, source.Value{}), true},
		{hash(source.Float64, source.Value{Int: math.MinInt64 + 1}), hash(source.Float64, source.Value{Int: 1}), false},
		{decimal("120"), decimal("12"), false},
		{decimal("12.30"), decimal("12.31"), false},
		{hash(source.DateTime, source.Value{Nanos: 100}), hash(source.DateTime, source.Value{}), false},
		{hash(source.Zoned, source.Value{Offset: 60}), hash(source.Zoned, source.Value{}), false},
		{hash(source.Text, source.Value{Bytes: []byte("a ")}), hash(source.Text, source.Value{Bytes: []byte("a")}), false},
		{hash(source.Text, source.Value{}), h.append(nil, source.Text, source.Value{}), false},
	} {
		if same := c.a.distance(c.b) == 0; same != c.same {
			t.Errorf("case %d: same is %v", i, same)
		}
	}
}
