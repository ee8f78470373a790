package bench_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

const (
	// patience is how long a contender may make no progress.
	patience = 2 * time.Minute
	// glance is the pause between two moments, and so the clock's resolution.
	glance = 15 * time.Millisecond
)

// moment is the state of a run at one time.
type moment struct {
	at        time.Time
	committed offsets
	// cpu is the contender's. ownCPU is this process's, which holds the simulator.
	cpu, ownCPU time.Duration
	load        sqlsim.Load
}

// timeline watches a run by its topics' offsets, since reading the records
// meanwhile would take processor time from the contender.
type timeline struct {
	env    *harness.Env
	meter  *sqlsim.Meter
	topics []string
	pid    int

	mu sync.Mutex
	// empty is the last moment at which nothing had been written, and moments follow it.
	empty   moment
	moments []moment
	err     error
}

func (t *timeline) now() moment {
	m := moment{at: time.Now(), load: t.meter.Load()}
	// A process that has gone is noticed by its run's alive.
	m.cpu, _ = readCPUTime(t.pid)
	m.ownCPU, _ = readCPUTime(os.Getpid())
	return m
}

// watch adds moments until ctx ends.
func (t *timeline) watch(ctx context.Context) {
	// Listing many topics as often would take much of the machine.
	pause := glance * time.Duration(1+len(t.topics)/100)
	written := false
	for ; ctx.Err() == nil; time.Sleep(pause) {
		before := t.now()
		if !written {
			listed, err := t.env.Admin.ListEndOffsets(ctx, t.topics...)
			written = err == nil && known(listed).sum() > 0
		}
		var listed kadm.ListedOffsets
		var err error
		if written {
			listed, err = t.env.Admin.ListCommittedOffsets(ctx, t.topics...)
		}
		m := t.now()
		m.committed = known(listed)
		t.mu.Lock()
		if t.err = err; written {
			t.moments = append(t.moments, m)
		} else {
			t.empty = before
		}
		t.mu.Unlock()
	}
}

// known leaves out the partitions that do not exist yet.
func known(listed kadm.ListedOffsets) offsets {
	found := offsets{}
	listed.Each(func(o kadm.ListedOffset) {
		if o.Err == nil && o.Offset > 0 {
			found[partition{o.Topic, o.Partition}] = o.Offset
		}
	})
	return found
}

// await returns the first moment whose committed offsets are enough.
func (t *timeline) await(ctx context.Context, alive func() error, enough func(offsets) bool) (moment, error) {
	progressed, asked, most := time.Now(), time.Now(), 0
	for next := 0; ctx.Err() == nil; time.Sleep(glance) {
		t.mu.Lock()
		fresh, err := slices.Clone(t.moments[next:]), t.err
		t.mu.Unlock()
		next += len(fresh)
		for _, m := range fresh {
			if enough(m.committed) {
				return m, nil
			}
			if sum := m.committed.sum(); sum > most {
				most, progressed = sum, m.at
			}
		}
		if time.Since(progressed) > patience {
			return moment{}, errors.Join(fmt.Errorf("no progress for %v after %d records", patience, most), err)
		}
		if time.Since(asked) > time.Second {
			if err := alive(); err != nil {
				return moment{}, err
			}
			asked = time.Now()
		}
	}
	return moment{}, ctx.Err()
}

func (t *timeline) lastEmpty() moment {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.empty
}
