package codec

import (
	"net/url"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/schema"
)

// PositionHeader holds the schema.Position of a record's event.
const PositionHeader = "ctcast.position"

// PositionOf returns nil for a record that ctcast did not write.
func PositionOf(record *kgo.Record) []byte { return headerOf(record, PositionHeader) }

// GenerationOf returns zero for a record that ctcast did not write.
func GenerationOf(record *kgo.Record) uint32 { return schema.Position(PositionOf(record)).Generation() }

// RevisionOf returns the revision of its table that a record follows.
func RevisionOf(record *kgo.Record) int {
	notes, _ := url.ParseQuery(string(headerOf(record, eventHeader))) // a damaged header names none
	return revisionIn(notes)
}

func revisionIn(notes url.Values) int {
	number, _ := strconv.Atoi(notes.Get("revision")) // the first revision has no note
	return number
}
