package config

func (s *Settings) openEdgeSettings() []setting {
	o := &s.OpenEdge
	return []setting{
		{Source, "openedge-fixed-keys", patterns(&o.FixedKeys), "tables whose keys never change, which may have policies of level 2"},
		{Source, "openedge-hole-delay", durationOrZero(&o.HoleDelay), "wait this long for a missing change instead of asking _Trans; can lose changes"},
	}
}
