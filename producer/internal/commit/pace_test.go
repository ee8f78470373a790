package commit

import (
	"errors"
	"testing"
)

func TestTheSmallestBatchesStillHaveSomeRows(t *testing.T) {
	pace := NewPace(10_000, 16<<20)
	pace.SlowDownAfter(&slowCommit{bytes: 20 << 10, cause: errors.New("timed out")})
	if bytes := pace.Bytes(); bytes != 8<<10 {
		t.Errorf("a batch may have %d bytes, want 8 KiB", bytes)
	}
	for limit, want := range map[int]int{10: 10, 60: 32, 10_000: 32, 1 << 20: 512} {
		if got := pace.Shrink(limit); got != want {
			t.Errorf("a limit of %d rows shrinks to %d, want %d", limit, got, want)
		}
	}
}
