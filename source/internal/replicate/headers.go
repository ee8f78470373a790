// Package replicate turns the rows that Qlik Replicate stores for a table's
// changes into source.Changes, wherever they are kept: in a database or in files.
package replicate

import (
	"slices"
	"strings"
)

// Headers has the places of a change table's header columns, or -1 for one that is off.
type Headers struct {
	Sequence, Operation, Mask, Transaction int
	// Data has the places of the columns that are no headers.
	Data []int
}

// FindHeaders looks through the names of a change table's columns, ignoring letter case.
// With a short prefix a column of the table itself can have a header's name; isData
// recognises such a column.
func FindHeaders(names []string, prefix string, isData func(name string) bool) Headers {
	var places []int
	find := func(header string) int {
		place := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, prefix+header) && !isData(name) })
		places = append(places, place)
		return place
	}
	h := Headers{Sequence: find("change_seq"), Operation: find("operation"), Mask: find("change_mask"), Transaction: find("transaction_id")}
	// Only the long name is documented to tell of a truncation.
	if short := find("change_oper"); h.Operation < 0 {
		h.Operation = short
	}
	for _, unused := range []string{"stream_position", "timestamp", "partition_name"} {
		find(unused)
	}
	for place := range names {
		if !slices.Contains(places, place) {
			h.Data = append(h.Data, place)
		}
	}
	return h
}

// Complete reports whether the required headers are there.
func (h Headers) Complete() bool { return h.Sequence >= 0 && h.Operation >= 0 }
