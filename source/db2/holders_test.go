package db2

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

func TestACensusCountsTheRowsThatHeldAKey(t *testing.T) {
	key, row := []int{0}, source.Row{{State: source.Present, Int: 1}}
	text := sqlreader.KeyText(key, row)
	random := rand.New(rand.NewPCG(1, 0))
	for range 2000 {
		// counts has the rows that hold the key before each change, and seen the ends of commits at which one does.
		var changes []source.Change
		var counts, seen []int
		rows := random.IntN(2)
		for commit := range 1 + random.IntN(4) {
			for left := 1 + random.IntN(4); left > 0 || rows > 1; left-- {
				change := source.Change{Position: sequenceAt(commit).end(), Op: source.Create, After: row}
				counts = append(counts, rows)
				if rows == 2 || rows == 1 && random.IntN(2) == 0 {
					change.Op, change.Before, change.After = source.Delete, row, nil
					rows--
				} else {
					rows++
				}
				changes = append(changes, change)
			}
			if rows == 1 {
				seen = append(seen, len(changes))
			}
		}
		from := random.IntN(len(changes))
		if !slices.ContainsFunc(seen, func(end int) bool { return end > from }) {
			continue
		}
		count := &census{key: key, open: map[string]*tally{text: {most: 2}}, counted: holders{}}
		if err := count.follow(changes[from:]); err != nil && !errors.Is(err, sqlreader.ErrEnough) {
			t.Fatal(err)
		}
		if got := count.finish()[text]; got != counts[from] {
			t.Fatalf("the counts are %v, but that at %d is given as %d", counts, from, got)
		}
	}
}
