package producer

import (
	"testing"
	"time"

	"github.com/ctcast/ctcast/producer/internal/crowd"
)

func TestAnIdlePlannerWakesForAHeartbeat(t *testing.T) {
	const soon = 10 * time.Millisecond
	due := time.Now().Add(soon)
	p := planner{
		pollInterval: 500 * time.Millisecond, idleness: crowd.NewIdleness(0, func() int { return 2 }),
		nextHeartbeat: func() time.Time { return due },
	}
	if wait := p.untilWork(); wait > soon {
		t.Errorf("it waits %v for a heartbeat that is due in %v", wait, soon)
	}
}
