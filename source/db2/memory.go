package db2

import (
	"cmp"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/ctcast/ctcast/source"
)

// memory is what ctcast has seen of the server's past, of which Db2 keeps no
// record. Marks carry it from one run to the next.
type memory struct {
	Offsets offsets `json:"offsets"`
	// Checkpoints are a few that are younger than Retention, the oldest first.
	Checkpoints []checkpoint  `json:"checkpoints"`
	Retention   time.Duration `json:"retention"`
}

// checkpoint says that every commit after a sequence was made after a time.
type checkpoint struct {
	Sequence sequence  `json:"sequence"`
	Time     time.Time `json:"time"`
}

// observer keeps a memory up to date. It is safe for concurrent use.
type observer struct {
	mu     sync.Mutex
	memory memory
	// recalled says that the memory reaches back to the pipeline's stored mark.
	recalled bool
}

// recall takes over the memory of the first mark that it is given.
func (o *observer) recall(m mark) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.recalled {
		return
	}
	o.recalled = true
	var stored memory
	if json.Unmarshal([]byte(m.memory), &stored) == nil {
		o.memory = stored
		return
	}
	// A mark of an earlier release has at most the time of its last transaction.
	known := checkpoint{Sequence: m.newest.commit, Time: time.Now()}
	if m.newest.clock != 0 {
		known.Time = time.UnixMicro(m.newest.clock)
	}
	o.memory.Checkpoints = []checkpoint{known}
}

func (o *observer) seeOffset(offset int, now time.Time) offsets {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.memory.Offsets = o.memory.Offsets.followedBy(offset, now)
	return o.memory.Offsets
}

// seeProgress returns the memory with a further checkpoint, and how far retention
// pruning may have gone. That is not known before a mark was recalled.
func (o *observer) seeProgress(p progress) (remembered memory, expired source.Position) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !p.started() {
		return o.memory, expired
	}
	o.memory.addCheckpoint(p)
	if o.recalled {
		expired = o.memory.Checkpoints[0].Sequence.end()
	}
	return o.memory, expired
}

func (m *memory) addCheckpoint(p progress) {
	// If the retention limit was raised, Capture may already have pruned by the old one.
	retention := min(cmp.Or(m.Retention, p.retention), p.retention)
	kept := slices.DeleteFunc(slices.Clone(m.Checkpoints), func(c checkpoint) bool {
		undoneByRestore := p.end().Before(c.Sequence.end())
		return undoneByRestore || p.now.Sub(c.Time) >= retention
	})
	const perRetention = 4
	if n := len(kept); n >= 2 && kept[n-1].Time.Sub(kept[n-2].Time) < retention/perRetention {
		kept = kept[:n-1]
	}
	m.Checkpoints, m.Retention = append(kept, checkpoint{p.synchpoint, p.synchtime.UTC()}), p.retention
}
