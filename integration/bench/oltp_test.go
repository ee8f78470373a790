package bench_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
)

// In an oltp workload each change is a transaction. A row is inserted, updated three
// times and deleted, all within a block of rows whose changes are shuffled.
const (
	oltpHistory   = "c1u2u3u4d4--"
	changesPerRow = 5
	blockRows     = 20
	blockChanges  = blockRows * changesPerRow
)

// rowChange is one step of a row's history.
type rowChange struct{ id, step int }

// oltpBlock returns the changes of the block that begins with a row.
func oltpBlock(firstID int) []rowChange {
	changes := make([]rowChange, blockChanges)
	for i := range changes {
		changes[i].id = firstID + i%blockRows
	}
	random := rand.New(rand.NewPCG(uint64(firstID), 0))
	random.Shuffle(len(changes), func(i, j int) { changes[i], changes[j] = changes[j], changes[i] })
	var steps [blockRows]int
	for i, change := range changes {
		changes[i].step = steps[change.id-firstID]
		steps[change.id-firstID]++
	}
	return changes
}

// oltpChanges returns those of some whole blocks.
func oltpChanges(firstID, lastID int) (changes []rowChange) {
	for id := firstID; id <= lastID; id += blockRows {
		changes = append(changes, oltpBlock(id)...)
	}
	return changes
}

// skew shares rows among tables by Zipf's law: the nth table gets an nth of what the first does.
type skew struct {
	tables []string
	// upTo has the sum of the weights up to each table.
	upTo []float64
}

func newSkew(tables []string) skew {
	s, sum := skew{tables: tables}, 0.0
	for n := range tables {
		sum += 1 / float64(n+1)
		s.upTo = append(s.upTo, sum)
	}
	return s
}

// tableOf gives each table one of the first rows, so that a steady run begins with all its topics.
func (s skew) tableOf(id int) string {
	if id <= len(s.tables) {
		return s.tables[id-1]
	}
	_, evenlySpread := math.Modf(float64(id) * math.Phi)
	n, _ := slices.BinarySearch(s.upTo, evenlySpread*s.upTo[len(s.upTo)-1])
	return s.tables[n]
}

func (s skew) script(changes []rowChange) string {
	var script strings.Builder
	for _, change := range changes {
		name := s.tableOf(change.id)
		switch change.step {
		case 0:
			script.WriteString(strings.Replace(contents{}.insert(change.id, change.id), table, name, 1))
		case changesPerRow - 1:
			fmt.Fprintf(&script, "DELETE %s WHERE id = %d;", name, change.id)
		default:
			fmt.Fprintf(&script, "UPDATE %s SET quantity = %d WHERE id = %d;", name, change.step+1, change.id)
		}
	}
	return script.String()
}

func (s *source) writeOLTP() {
	tables := newSkew(s.activeTables())
	for first := 1; first <= s.rows(); first += blockRows {
		if first == s.markedID {
			s.mark()
		}
		s.env.Exec(tables.script(oltpBlock(first)))
	}
}
