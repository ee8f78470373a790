package config

func (s *Settings) openEdgeSettings() []setting {
	o := &s.OpenEdge
	return []setting{
		{Source, "openedge-fixed-keys", patterns(&o.FixedKeys), "OpenEdge tables whose keys never change, for which a CDC policy of level 2 is therefore enough"},
		{Source, "openedge-hole-delay", durationOrZero(&o.HoleDelay), "how long to wait for a missing number in OpenEdge's change sequence, instead of asking _Trans whether its transaction is open; this can lose changes (default: ask _Trans)"},
	}
}
