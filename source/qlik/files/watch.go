package files

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

// watch is what this process has seen of one table.
type watch struct {
	loadDescription, changeDescription atomic.Pointer[knownDescription]
	idle                               atomic.Pointer[idlePoll]
	keyCheck                           atomic.Pointer[keyCheck]
	// The readers wait here between pages or chunks. Whoever takes one out owns it.
	changes atomic.Pointer[changeStream]
	load    atomic.Pointer[loadStream]

	mu sync.Mutex
	// newestAfter is a name after which the newest change files follow.
	newestAfter string
	// readable are the change files up to the last bound.
	readable []file
	// sighted says since when each young file has been seen unchanged.
	sighted map[file]time.Time
	census  census
}

func (s *Source) watchOf(t *table) *watch {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watches[t.String()] == nil {
		s.watches[t.String()] = &watch{}
	}
	return s.watches[t.String()]
}

func (s *Source) keepWatches(catalog map[string]*table) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.watches, func(id string, w *watch) bool {
		if catalog[id] == nil {
			w.changes.Swap(nil).close()
			w.load.Swap(nil).close()
		}
		return catalog[id] == nil
	})
}

// ages returns for how long each file has been as it is. A file's own time tells
// that, unless the clock that set it is ahead.
func (w *watch) ages(files []file, now time.Time) []time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	ages, sighted := make([]time.Duration, len(files)), map[file]time.Time{}
	for i, f := range files {
		since, known := w.sighted[f]
		if !known {
			since = now
		}
		if f.modified().After(since) {
			sighted[f] = since
		} else {
			since = f.modified()
		}
		ages[i] = now.Sub(since)
	}
	w.sighted = sighted
	return ages
}
