package sqlreader

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ctcast/ctcast/source"
)

// sparseTable is a table keyed by its first column, whose updates log only the key
// and what they change.
type sparseTable struct {
	random *rand.Rand
	keys   int64
	// newOnly leaves the old image out of updates, which then keep their keys.
	newOnly bool
	// oldKeyOnly leaves all but the key out of that image. With unmasked, nothing says which NULLs were set.
	oldKeyOnly, unmasked bool
	rows                 map[int64]source.Row
	// history has whole rows, and no two values in it are alike but for keys and NULL.
	history []source.Change
	// laterRead counts the changes that Later has handed over.
	laterRead int
}

var firstColumn = []int{0}

func wholeNumber(n int64) source.Value { return source.Value{State: source.Present, Int: n} }

func (s *sparseTable) value() source.Value {
	if s.random.IntN(4) == 0 {
		return source.Value{}
	}
	return wholeNumber(s.random.Int64())
}

func (s *sparseTable) write(changes int) {
	for range changes {
		key, other := s.random.Int64N(s.keys), s.random.Int64N(s.keys)
		at := len(s.history) + 1
		change := source.Change{Position: source.NewPosition([]byte{byte(at >> 16), byte(at >> 8), byte(at)}, nil), Op: source.Update, Before: s.rows[key]}
		change.After = slices.Clone(change.Before)
		switch dice := s.random.IntN(10); {
		case change.Before == nil:
			change.Op, change.After = source.Create, source.Row{wholeNumber(key), s.value(), s.value(), s.value()}
		case dice == 0:
			change.Op, change.After = source.Delete, nil
		case dice < 5 && s.rows[other] == nil && !s.newOnly:
			change.After[0], change.Changed = wholeNumber(other), []int{0}
		default:
			column := 1 + s.random.IntN(3)
			change.After[column], change.Changed = s.value(), []int{column}
		}
		s.apply(change)
	}
}

func (s *sparseTable) apply(change source.Change) {
	delete(s.rows, oldImage(&change)[0].Int)
	if change.After != nil {
		s.rows[change.After[0].Int] = change.After
	}
	s.history = append(s.history, change)
}

func (s *sparseTable) logged(from, to int) []source.Change {
	changes := slices.Clone(s.history[from:to])
	for i := range changes {
		c := &changes[i]
		c.Before, c.After = slices.Clone(c.Before), slices.Clone(c.After)
		if c.Op != source.Update {
			continue
		}
		for column := 1; column < len(c.After); column++ {
			if !slices.Contains(c.Changed, column) {
				c.Before[column], c.After[column] = source.Value{State: source.Unavailable}, source.Value{State: source.Unavailable}
			}
			if s.oldKeyOnly {
				c.Before[column] = source.Value{State: source.Unavailable}
			}
			if s.unmasked && c.After[column].State != source.Present {
				c.Before[column], c.After[column] = PossiblyNull.Value(), PossiblyNull.Value()
				c.Changed = slices.DeleteFunc(slices.Clone(c.Changed), func(changed int) bool { return changed == column })
			}
		}
		if s.newOnly {
			c.Before = nil
		}
	}
	return changes
}

// completion has the application write so many changes before each of its reads.
func (s *sparseTable) completion(meanwhile int) Completion {
	return Completion{
		Key: firstColumn,
		Find: func(_ context.Context, rows []source.Row) (found []source.Row, _ error) {
			s.write(meanwhile)
			for _, row := range rows {
				if present := s.rows[row[0].Int]; present != nil {
					found = append(found, present)
				}
			}
			return found, nil
		},
		Later: func(_ context.Context, _ []source.Row, after source.Position, each func(*source.Change) error) error {
			s.write(meanwhile)
			for _, change := range s.logged(0, len(s.history)) {
				if !after.Before(change.Position) {
					continue
				}
				s.laterRead++
				if err := each(&change); errors.Is(err, ErrEnough) {
					break
				}
			}
			return nil
		},
	}
}

// drain completes the history up to a length, a page at a time.
func (s *sparseTable) drain(t *testing.T, c Completion, length, pageLength int) (all []source.Change) {
	t.Helper()
	for from := 0; from < length; from += pageLength {
		page := s.logged(from, min(length, from+pageLength))
		if lost, err := c.Complete(t.Context(), page); err != nil || lost != nil {
			t.Fatalf("changes %v after %d are lost: %v", lost, from, err)
		}
		if c.Recent != nil {
			c.Recent.Follow(c.Key, page)
		}
		all = append(all, page...)
	}
	return all
}

func newSparseTable(seed uint64, keys int64) *sparseTable {
	return &sparseTable{random: rand.New(rand.NewPCG(seed, 0)), keys: keys, rows: map[int64]source.Row{}}
}

func TestCompletionGivesEachChangeTheRowOfItsTime(t *testing.T) {
	for seed := range uint64(200) {
		keys, length, pageLength := int64(2+seed%7), 60, 1+int(seed%11)
		if seed%50 == 0 {
			keys, length, pageLength = 4*completionBatch, 3000, 1000
		}
		s := newSparseTable(seed, keys)
		s.write(length)
		c := s.completion(2)
		if seed%3 == 0 {
			c.Recent = &RecentRows{}
		}
		for i, got := range s.drain(t, c, length, pageLength) {
			if want := s.history[i]; !slices.EqualFunc(got.Before, want.Before, Equal) || !slices.EqualFunc(got.After, want.After, Equal) {
				t.Fatalf("seed %d: change %d is %v, want %v", seed, i, got, want)
			}
		}
	}
}

func TestWithoutOldImagesAValueIsThatOfItsTimeOrTheRowsNext(t *testing.T) {
	for seed := range uint64(200) {
		s := newSparseTable(seed, 4)
		s.newOnly = true
		s.write(60)
		for i, got := range s.drain(t, s.completion(1), 60, 1+int(seed%11)) {
			for column, value := range got.After {
				allowed := []source.Value{s.history[i].After[column]}
				for _, later := range s.history[i+1:] {
					ends := later.Op == source.Delete || slices.Contains(later.Changed, column)
					if !ends || !SameKey(firstColumn, later.Before, got.After) {
						continue
					}
					if later.After != nil && later.After[column].State == source.Null {
						allowed = []source.Value{s.history[i].After[column], {State: source.Unavailable}}
					} else if later.After != nil {
						allowed = append(allowed, later.After[column])
					}
					break
				}
				if !slices.ContainsFunc(allowed, func(v source.Value) bool { return Equal(v, value) }) {
					t.Fatalf("seed %d: change %d has %v in column %d, want one of %v", seed, i, value, column, allowed)
				}
			}
		}
	}
}

func TestWithOnlyOldKeysAValueIsThatOfItsTimeOrUnavailable(t *testing.T) {
	for seed := range uint64(400) {
		s := newSparseTable(seed, 4)
		s.oldKeyOnly, s.unmasked = true, seed%2 == 0
		s.write(60)
		c := s.completion(0)
		if seed%3 == 0 {
			c.Recent = &RecentRows{}
		}
		rows := map[int64]source.Row{}
		agrees := func(got, want source.Value) bool { return got.State == source.Unavailable || Equal(got, want) }
		for i, got := range s.drain(t, c, 60, 1+int(seed%11)) {
			if want := s.history[i]; !slices.EqualFunc(got.Before, want.Before, agrees) || !slices.EqualFunc(got.After, want.After, agrees) {
				t.Fatalf("seed %d: change %d is %v, want %v", seed, i, got, want)
			}
			delete(rows, oldImage(&got)[0].Int)
			if got.After != nil {
				rows[got.After[0].Int] = got.After
			}
		}
		for key, want := range s.rows {
			if !slices.EqualFunc(rows[key], want, Equal) {
				t.Fatalf("seed %d: the last change of key %d leaves %v, want %v", seed, key, rows[key], want)
			}
		}
	}
}

// count inserts a row, and updates its second column so many times.
func (s *sparseTable) count(updates int) {
	s.write(1)
	for n := range updates {
		change := source.Change{Position: source.NewPosition([]byte{1, byte(n >> 8), byte(n)}, nil), Op: source.Update, Before: s.rows[0], Changed: []int{1}}
		change.After = slices.Clone(change.Before)
		change.After[1] = wholeNumber(int64(n))
		s.apply(change)
	}
}

func TestABusyRowsLaterChangesAreReadOnce(t *testing.T) {
	const updates = 500
	s := newSparseTable(1, 1)
	s.count(updates)
	s.history = s.history[1:]
	c := s.completion(0)
	c.Recent = &RecentRows{}
	s.drain(t, c, updates, 10)
	if s.laterRead > updates {
		t.Errorf("%d later changes were read to complete %d", s.laterRead, updates)
	}
}

func TestARowThatCannotBeFoundIsLost(t *testing.T) {
	for name, damage := range map[string]func(*sparseTable, *Completion){
		"deleted unseen": func(s *sparseTable, _ *Completion) { clear(s.rows) },
		"replaced unseen": func(s *sparseTable, _ *Completion) {
			s.apply(source.Change{Position: source.NewPosition([]byte{2, 0, 0}, nil), Op: source.Create, After: s.rows[0]})
		},
		"no key":      func(_ *sparseTable, c *Completion) { c.Key = nil },
		"unknown key": func(s *sparseTable, _ *Completion) { s.history[2].After[0] = source.Value{} },
	} {
		s := newSparseTable(1, 1)
		s.count(2)
		c := s.completion(0)
		damage(s, &c)
		if lost, err := c.Complete(t.Context(), s.logged(1, 3)); err != nil || !slices.Equal(lost, []int{0, 1}) {
			t.Errorf("%s: changes %v are lost, want both: %v", name, lost, err)
		}
	}
}
