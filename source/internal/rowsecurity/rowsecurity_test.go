package rowsecurity_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/rowsecurity"
)

// server answers with its counts over and over.
type server struct {
	// counts has, for each count, the server's number, the login's, and the server's again.
	counts []int64
	// locked has the login's number and the server's under a lock, which is refused if it is nil.
	locked []int64
	asked  int
}

func (s *server) query(statement string) ([]int64, error) {
	switch {
	case !strings.Contains(statement, "TABLOCK"):
		s.asked++
		return []int64{s.counts[(s.asked-1)%len(s.counts)]}, nil
	case s.locked == nil:
		return nil, errors.New("the table was locked")
	}
	return s.locked, nil
}

func TestCompareCountsTellsAFilterFromWrites(t *testing.T) {
	const filtered, unknown = rowsecurity.Filtered, rowsecurity.Unknown
	for name, c := range map[string]struct {
		policy         rowsecurity.Policy
		counts, locked []int64
		times          int
		exact          bool
		want           error
	}{
		"all rows":                    {policy: filtered, counts: []int64{9, 9, 9}, times: 1, exact: true},
		"one row of a million hidden": {policy: unknown, counts: []int64{1e6, 1e6 - 1, 1e6}, times: 3, want: source.ErrUnreadable},
		"a row missed once":           {policy: unknown, counts: []int64{9, 8, 9, 9, 9, 9}, times: 2, exact: true},
		"rows missed at random":       {policy: unknown, counts: []int64{90, 89, 90, 90, 85, 90}, times: 3, want: source.ErrBusy},
		"hidden between writes":       {policy: unknown, counts: []int64{10, 10, 11, 11, 10, 11}, times: 6, want: source.ErrUnreadable},
		"hidden while written":        {policy: filtered, counts: []int64{90, 41, 92, 92, 44, 95}, times: 12, want: source.ErrUnreadable},
		"growing":                     {policy: unknown, counts: []int64{10, 11, 12}, times: 12},
		"growing and exempt":          {policy: filtered, counts: []int64{10, 11, 12}, locked: []int64{17, 17}, times: 12, exact: true},
		"growth covers a hidden row":  {policy: filtered, counts: []int64{10, 11, 12}, locked: []int64{16, 17}, times: 12, want: source.ErrUnreadable},
		"too large to lock":           {policy: filtered, counts: []int64{2e6, 2e6, 3e6}, times: 3},
		"a low count":                 {policy: unknown, counts: []int64{5, 9, 5}, times: 1},
		"a low count under a filter":  {policy: filtered, counts: []int64{5, 9, 5}, times: 3, want: source.ErrUnreadable},
	} {
		s := &server{counts: c.counts, locked: c.locked}
		exact, err := rowsecurity.Table{Name: "[dbo].[t]", Query: s.query}.CompareCounts(c.policy)
		if exact != c.exact || !errors.Is(err, c.want) || s.asked != 3*c.times {
			t.Errorf("%s: got %t, %v after %d counts; want %t, %v after %d", name, exact, err, s.asked/3, c.exact, c.want, c.times)
		}
	}
}
