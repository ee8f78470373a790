package qlik

import "time"

// sighting is a change table's greatest sequence, and when it was first seen.
type sighting struct {
	newest sequence
	at     time.Time
}

// sightings are one table's, oldest first, from the last one that has settled.
type sightings []sighting

// add returns the greatest sequence that was there a settling interval ago.
func (s *sightings) add(newest sequence, now time.Time, interval time.Duration) sequence {
	seen := *s
	switch last := len(seen) - 1; {
	case last < 0 || newest < seen[last].newest: // the table was emptied
		seen = sightings{{newest, now}}
	case newest > seen[last].newest:
		seen = append(seen, sighting{newest, now})
	}
	for len(seen) > 1 && now.Sub(seen[1].at) >= interval {
		seen = seen[1:]
	}
	*s = seen
	if now.Sub(seen[0].at) < interval {
		return ""
	}
	return seen[0].newest
}
