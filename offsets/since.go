package offsets

import "slices"

// Since tells a reader which of a topic's older events no longer describe their
// columns. Its numbers are generations; zero is unknown.
type Since struct {
	// Loaded is the one in which every row was last published. Earlier events have
	// all been superseded.
	Loaded uint32 `json:"loaded,omitempty"`
	// Hashed has, by column, the first in which it was hashed.
	Hashed map[string]uint32 `json:"hashed,omitempty"`
}

// NoteHashed records the columns that are hashed from a generation on, and were not before.
func (s *Since) NoteHashed(was, is []string, generation uint32) {
	hashed := map[string]uint32{} // a new map, as copies of a record share the old one
	for _, name := range is {
		if !slices.Contains(was, name) {
			hashed[name] = generation
		} else if since, known := s.Hashed[name]; known {
			hashed[name] = since
		}
	}
	if len(hashed) == 0 {
		hashed = nil
	}
	s.Hashed = hashed
}
