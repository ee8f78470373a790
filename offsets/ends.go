package offsets

import "maps"

// Ends says how each partition of a topic ended after the pipeline's last commit to it.
// Comparing the topic with it shows a restore, a copy or another writer. A partition
// that is not listed had no record. Nil means unknown.
type Ends map[int32]End

// End describes the last committed record of one partition.
type End struct {
	Last Fingerprint `json:"last"`
	// Tombstone says that compaction may remove that record.
	Tombstone bool `json:"tombstone,omitempty"`
	// The partition has Count committed records from offset From on, and Last is the last of
	// them. Its own offset cannot be stored, because it is not known until the record has
	// been sent.
	From  int64 `json:"from"`
	Count int64 `json:"count"`
	// Start is the partition's first offset at the last time when it was known to have all its rows.
	Start int64 `json:"start,omitempty"`
	// Total counts all the partition's committed records. It is zero if the topic
	// already had some when counting began.
	Total int64 `json:"total,omitempty"`
}

// Least returns the lowest offset at which the partition can end.
func (e End) Least() int64 { return e.From + e.Count }

// Fingerprint identifies a record, even in a copy of its topic.
type Fingerprint struct {
	// Digest is a hash of the record's key, value and position.
	Digest string `json:"digest"`
	// Millis is its timestamp.
	Millis int64 `json:"ms"`
}

// EndsOf returns how a table's topic ends. The result must not be changed.
func (s *State) EndsOf(t *Table) Ends {
	if s.Pipeline.Ends == nil {
		return nil // a release that keeps no Ends has published since they were recorded
	}
	newer := s.Pipeline.Ends[t.ID()]
	if t.Ends == nil || len(newer) == 0 {
		return t.Ends
	}
	merged := maps.Clone(t.Ends)
	maps.Copy(merged, newer)
	return merged
}
