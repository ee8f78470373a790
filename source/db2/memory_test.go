package db2

import (
	"fmt"
	"math/big"
	"testing"
	"time"

	"github.com/ctcast/ctcast/source"
)

func sequenceAt(n int) sequence { return sequenceOf(big.NewInt(int64(n)).Bytes()) }

func TestWhatMayHaveExpiredIsBoundedCloselyByAFewCheckpoints(t *testing.T) {
	const retention = 100
	var o observer
	o.recall(mark{memory: "{}"})
	for minute := range 5 * retention {
		now := time.Unix(0, 0).Add(time.Duration(minute) * time.Minute)
		remembered, expired := o.seeProgress(progress{width: sequenceBytes, synchpoint: sequenceAt(minute), synchtime: now, now: now, retention: retention * time.Minute})
		least, most := sequenceAt(max(minute-retention, 0)).end(), sequenceAt(max(minute-retention*7/10, 0)).end()
		if expired.Before(least) || most.Before(expired) || len(remembered.Checkpoints) > 6 {
			t.Fatalf("in minute %d, %d checkpoints give %s", minute, len(remembered.Checkpoints), expired)
		}
	}
}

func TestAMarkWithoutAMemoryVouchesForWhatFollowsItsLastTransaction(t *testing.T) {
	committed := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	m, ok := parseMark(source.Mark(fmt.Sprintf("%032x/%032x/%032x/%d", 1, 9, 7, committed.UnixMicro())))
	if !ok {
		t.Fatal("the mark does not parse")
	}
	for age, want := range map[time.Duration]int{time.Minute: 7, 2 * time.Hour: 20} {
		var o observer
		o.recall(m)
		now := committed.Add(age)
		_, expired := o.seeProgress(progress{width: sequenceBytes, synchpoint: sequenceAt(20), synchtime: now, now: now, retention: time.Hour})
		if expired != sequenceAt(want).end() {
			t.Errorf("after %v, changes up to %s may have expired, want %d", age, expired, want)
		}
	}
}
