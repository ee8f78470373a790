package offsets

import "slices"

// Since tells a reader which of a topic's older events no longer describe their
// columns. Its numbers are generations; zero is unknown.
type Since struct {
	// Loaded is the generation in which every row was last published. All earlier events
	// have been superseded.
	Loaded uint32 `json:"loaded,omitempty"`
	// Hashed has, by column, the first generation in which it was hashed.
	Hashed map[string]uint32 `json:"hashed,omitempty"`
}

// NoteHashed records that the hashed columns changed from was to is in a generation.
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
