package keyset

import (
	"maps"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
)

func TestTheLastWordOnEachKeyStandsAtAnyMemoryLimit(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	for _, limit := range []int{1500, 20_000, memoryBytes} {
		set, want := withLimit(limit), map[string]int{}
		r := rand.New(rand.NewPCG(uint64(limit), 1))
		for range 10_000 {
			key, member := strconv.Itoa(r.IntN(2000)), r.IntN(3) > 0
			if delete(want, key); member {
				want[key] = 1
			}
			if err := set.Set([]byte(key), member); err != nil {
				t.Fatal(err)
			}
		}
		if spilled := set.files != nil; spilled != (limit < memoryBytes) {
			t.Errorf("limit %d: spilled is %v", limit, spilled)
		}
		got := map[string]int{}
		err := set.Drain(7, func(keys [][]byte) error {
			if len(keys) == 0 || len(keys) > 7 {
				t.Errorf("a batch has %d keys", len(keys))
			}
			for _, key := range keys {
				got[string(key)]++
			}
			return nil
		})
		set.Close()
		if err != nil || !maps.Equal(got, want) {
			t.Errorf("limit %d: got %d keys, want %d; error %v", limit, len(got), len(want), err)
		}
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("files left behind: %v, %v", left, err)
	}
}
