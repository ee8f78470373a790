package audit

import (
	"bytes"
	"slices"
)

// Status is the outcome of one table's audit.
type Status string

const (
	// Equal means that every published value was compared, and none differs.
	Equal Status = "equal"
	// Differs means that some keys differ, and not for changes in flight.
	Differs Status = "differs"
	// Incomplete means that the audit could not be finished. The differences
	// that it lists may be changes in flight.
	Incomplete Status = "incomplete"
	// Skipped means that the table is not one that can be audited.
	Skipped Status = "skipped"
)

// Kind says how the copy of a row is wrong.
type Kind string

// The kinds of difference: only the source has the key, only the copy has it,
// both have it with other values, or a target has several rows for it.
const (
	Missing   Kind = "missing"
	Extra     Kind = "extra"
	Different Kind = "different"
	Duplicate Kind = "duplicate"
)

// Result is what the audit of one table found. It holds no value but those of keys.
type Result struct {
	Table  string `json:"table"`
	Topic  string `json:"topic"`
	Status Status `json:"status"`
	// Reason explains Incomplete and Skipped.
	Reason string `json:"reason,omitempty"`
	// Rows were read from the source. InFlight keys disagreed only because they
	// were changing.
	Rows     int64 `json:"rows"`
	InFlight int64 `json:"in_flight"`

	// Extra includes the keys that are Duplicate.
	Missing   int64 `json:"missing"`
	Extra     int64 `json:"extra"`
	Different int64 `json:"different"`
	// Differences are at most Options.MaxKeys of those counted.
	Differences []Difference `json:"differences"`

	// Repaired keys have been published again, and Queued ones will be.
	Repaired int64 `json:"repaired,omitempty"`
	Queued   int64 `json:"queued,omitempty"`
	// RepairError says why the rest were not.
	RepairError string `json:"repair_error,omitempty"`
	// Notes say what was not compared.
	Notes []string `json:"notes,omitempty"`
}

// Difference is one key whose copy is wrong.
type Difference struct {
	Kind Kind      `json:"kind"`
	Key  []KeyPart `json:"key"`
	// Columns are those whose values are Different.
	Columns []string `json:"columns,omitempty"`

	encodedKey []byte
}

// KeyPart is one column of a key, with its value as text.
type KeyPart struct {
	Column string `json:"column"`
	Value  string `json:"value"`
}

// Count returns the number of keys that differ.
func (r *Result) Count() int64 { return r.Missing + r.Extra + r.Different }

// add counts a difference. It lists those with the least key bytes, so that two
// audits of the same data give the same list.
func (r *Result) add(d Difference, most int) {
	switch d.Kind {
	case Missing:
		r.Missing++
	case Extra, Duplicate:
		r.Extra++
	case Different:
		r.Different++
	}
	r.Differences = append(r.Differences, d)
	if len(r.Differences) > 2*most {
		r.trim(most)
	}
}

func (r *Result) trim(most int) {
	slices.SortFunc(r.Differences, func(a, b Difference) int { return bytes.Compare(a.encodedKey, b.encodedKey) })
	r.Differences = r.Differences[:min(most, len(r.Differences))]
}
