package offsets

// Since tells a reader which of a topic's older events no longer describe their
// columns. Its numbers are generations; zero is unknown.
type Since struct {
	// Loaded is the generation in which every row was last published. All earlier events
	// have been superseded.
	Loaded uint32 `json:"loaded,omitempty"`
	// Hashed has, by column, the first generation in which it had its present Mask.
	Hashed map[string]uint32 `json:"hashed,omitempty"`
}

// NoteMasks records that the columns' masks changed from was to is in a generation.
func (s *Since) NoteMasks(was, is map[string]Mask, generation uint32) {
	hashed := map[string]uint32{} // a new map, as copies of a record share the old one
	for name, mask := range is {
		if !mask.SameForm(was[name]) {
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
