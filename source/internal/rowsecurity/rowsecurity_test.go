package rowsecurity_test

import (
	"errors"
	"testing"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/rowsecurity"
)

// Each count is three answers: the server's count, the login's, and the server's again.
// A count under a lock is one answer of two numbers.
func TestCompareCountsTellsAFilterFromWrites(t *testing.T) {
	const filtered, unknown = rowsecurity.Filtered, rowsecurity.Unknown
	for name, c := range map[string]struct {
		policy rowsecurity.Policy
		counts []int64
		locked []int64
		exact  bool
		want   error
	}{
		"all rows":                    {policy: filtered, counts: []int64{9, 9, 9}, exact: true},
		"one row of a million hidden": {policy: unknown, counts: []int64{1e6, 1e6 - 1, 1e6, 1e6, 1e6 - 1, 1e6, 1e6, 1e6 - 1, 1e6}, want: source.ErrUnreadable},
		"a row missed once":           {policy: unknown, counts: []int64{9, 8, 9, 9, 9, 9}, exact: true},
		"rows missed by chance":       {policy: unknown, counts: []int64{90, 89, 90, 90, 85, 91, 91, 88, 90}, want: source.ErrBusy},
		"hidden while written":        {policy: filtered, counts: []int64{90, 41, 92, 92, 44, 95, 95, 45, 96}, want: source.ErrUnreadable},
		"growing":                     {policy: unknown, counts: []int64{10, 11, 12, 12, 13, 14, 14, 15, 16}},
		"growing and exempt":          {policy: filtered, counts: []int64{10, 11, 12, 12, 13, 14, 14, 15, 16}, locked: []int64{17, 17}, exact: true},
		"growth covers a hidden row":  {policy: filtered, counts: []int64{10, 11, 12, 12, 13, 14, 14, 15, 16}, locked: []int64{16, 17}, want: source.ErrUnreadable},
		"too large to lock":           {policy: filtered, counts: []int64{2e6, 2e6, 3e6, 3e6, 3e6, 4e6, 4e6, 4e6, 5e6}},
		"a low count":                 {policy: unknown, counts: []int64{5, 9, 5}},
		"a low count under a filter":  {policy: filtered, counts: []int64{5, 9, 5, 5, 9, 5, 5, 9, 5}, want: source.ErrUnreadable},
	} {
		var answers [][]int64
		for _, n := range c.counts {
			answers = append(answers, []int64{n})
		}
		if c.locked != nil {
			answers = append(answers, c.locked)
		}
		table := rowsecurity.Table{Name: "[dbo].[t]", Query: func(statement string) ([]int64, error) {
			if len(answers) == 0 {
				t.Fatalf("%s: one statement too many: %s", name, statement)
			}
			next := answers[0]
			answers = answers[1:]
			return next, nil
		}}
		exact, err := table.CompareCounts(c.policy)
		if exact != c.exact || !errors.Is(err, c.want) || len(answers) > 0 {
			t.Errorf("%s: got %t, %v with %d answers left; want %t, %v", name, exact, err, len(answers), c.exact, c.want)
		}
	}
}
