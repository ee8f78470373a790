// Package offsets describes a pipeline's state in Kafka: how far each table has
// been published, who owns the pipeline, and what operators have asked of it.
// A producer.Monitor gives the State of a pipeline that is embedded.
//
// A position travels in the same Kafka transaction as the rows it covers, so a
// restart sees both or neither. Only the pipeline writes its state; others
// send it a Request.
package offsets

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/source"
)

// Topic returns the name of a pipeline's offsets topic.
func Topic(pipeline string) string { return pipeline + ".offsets" }

// State is the content of a pipeline's offsets topic.
type State struct {
	Pipeline Pipeline `json:"pipeline"`
	// Tables are sorted by ID.
	Tables []Table `json:"tables"`
	// Report is nil if the pipeline has left none.
	Report *Report `json:"report,omitempty"`
}

// Pipeline is the record that every commit rewrites.
type Pipeline struct {
	Version int `json:"version"`
	// Owner is the random id of the process that claimed the pipeline last.
	Owner  string   `json:"owner"`
	Source Identity `json:"source"`
	// Watermark is the position of every table that has none of its own.
	Watermark source.Position `json:"watermark"`
	// PerTable says that each table has a sequence of its own. The watermark is
	// then unused, and one table's positions say nothing of another's.
	PerTable bool `json:"per_table,omitempty"`
	// Mark ties the positions to one history of the database.
	Mark source.Mark `json:"mark,omitempty"`
	// Counts is set while the watermark is inside a source transaction, to go on numbering its events.
	Counts *Counts `json:"counts,omitempty"`
	// TransactionRecords has the last record that a connector wrote to each partition of the
	// transaction topic before a takeover. They are kept until the watermark has passed them.
	TransactionRecords map[int32]TransactionRecord `json:"bounds,omitempty"`
	// SideSchemas is keyed by the name of the heartbeat or transaction topic.
	SideSchemas map[string]Schemas `json:"side_schemas,omitempty"`
	// NextRequest is the offset of the first request not yet carried out, in
	// the requests topic whose id is RequestsID.
	NextRequest int64  `json:"next_request"`
	RequestsID  string `json:"requests_id,omitempty"`
	// LastRequest identifies the request before NextRequest. It tells a copy of the requests
	// topic from a new one.
	LastRequest Fingerprint `json:"last_request,omitzero"`
	// Refused explains the last request that could not be carried out.
	Refused *Refusal `json:"refused,omitempty"`
	// Waits is zero until the first request for a fence.
	Waits Waits `json:"waits,omitzero"`
	// Ends has, by Table.ID, the partitions that have grown since their table's record
	// was written. It is nil if the last commit was by a version that keeps no Ends.
	Ends map[string]Ends `json:"ends,omitzero"`
	// Tables is the number of table records, so that a lost one is noticed.
	Tables int `json:"tables"`
}

// Identity is the database to which a pipeline's name belongs.
type Identity struct {
	Connector string `json:"connector"`
	Database  string `json:"database"`
	Lineage   string `json:"lineage,omitempty"`
}

// Counts is the number of events published so far from one source transaction.
type Counts struct {
	Total int64 `json:"total"`
	// ByTopic is keyed by Table.ID, and leaves out tables that have had none.
	ByTopic map[string]int64 `json:"by_topic"`
}

// Refusal says why the request at Offset had no effect.
type Refusal struct {
	Offset int64  `json:"offset"`
	Reason string `json:"reason"`
}

// PositionOf returns the position up to which a table has been published.
func (s *State) PositionOf(t *Table) source.Position {
	if t.Position != nil {
		return *t.Position
	}
	return s.Pipeline.Watermark
}

// ErrNoTable means that a name or glob matches none of a pipeline's tables.
var ErrNoTable = errors.New("the pipeline has no table")

// Select returns the tables that names or globs stand for, as --tables reads
// them. Each pattern must match.
func (s *State) Select(patterns []string) ([]Table, error) {
	names := make([]string, len(s.Tables))
	for i := range s.Tables {
		names[i] = s.Tables[i].Name
	}
	var selected []Table
	for _, pattern := range patterns {
		matches := source.Match(pattern, names)
		if err := source.CheckPattern(pattern); err != nil && len(matches) == 0 {
			return nil, source.Errorf(ErrNoTable, "%v", err)
		}
		if len(matches) == 0 {
			return nil, fmt.Errorf("%w %q; `ctcast offsets show` lists the %d that it has",
				ErrNoTable, pattern, len(names))
		}
		for _, i := range matches {
			selected = append(selected, s.Tables[i])
		}
	}
	slices.SortFunc(selected, byID)
	return slices.CompactFunc(selected, func(a, b Table) bool { return a.ID() == b.ID() }), nil
}

func byID(a, b Table) int { return strings.Compare(a.ID(), b.ID()) }

// Find returns the table that has an ID, or nil.
func (s *State) Find(id string) *Table {
	for i := range s.Tables {
		if s.Tables[i].ID() == id {
			return &s.Tables[i]
		}
	}
	return nil
}
