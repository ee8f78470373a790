package tables

import "log/slog"

// pause makes the table Paused where it stands. A hold stays in its record, and a load
// goes on later from its last chunk, as after a restart.
func (s Stream) pause() {
	t := s.t
	if t.record.Paused {
		return
	}
	s.Stop()
	t.edit().Paused = true
	t.Announce(slog.LevelInfo, "table is paused, and keeps its position", slog.String("position", t.Position().String()))
}

// resume leaves the table to the next refresh, which verifies it as after a restart.
func (s Stream) resume() {
	if s.t.record.Paused {
		s.t.edit().Paused = false
		s.t.Announce(slog.LevelInfo, "table is resumed")
	}
}
