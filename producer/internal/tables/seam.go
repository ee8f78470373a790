package tables

import (
	"time"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// Inheritance is how a Debezium connector left a table's topic.
type Inheritance struct {
	// TopicID is empty if the topic does not exist.
	TopicID                 string
	Partitions, KeySchemaID int
	// Generation is the highest in the topic, which ctcast may have written before.
	Generation uint32
	Seam       *offsets.Seam
}

// Inherit makes a new table Preparing at the watermark, without a load, to continue a connector's topic.
func (s Stream) Inherit(capture *source.Capture, from Inheritance, now time.Time) {
	t := s.t
	s.expect("it inherited a topic", Waiting)
	s.useCapture(capture)
	t.moveTo(t.plan.pipeline.Watermark, nil)
	t.Load().replace(nil)
	record := t.edit()
	record.Unstarted, record.Generation = false, from.Generation+1
	record.TopicID = from.TopicID
	record.Partitions = from.Partitions
	record.KeySchemaID = from.KeySchemaID
	record.Seam = from.Seam
	t.Settling().TakeFence(t.Position(), now)
}

// Seam returns nil unless a connector had published events beyond the table's position.
func (s Stream) Seam() *offsets.Seam { return s.t.record.Seam }

// InheritTransactions records where a connector left each partition of the transaction topic.
func (p *Plan) InheritTransactions(last map[int32]offsets.TransactionRecord) {
	p.edit().TransactionRecords = last
}

// HasTransactionRecord reports whether a connector had published the beginning or the
// end of a commit to a partition of the transaction topic.
func (p *Plan) HasTransactionRecord(partition int32, commit source.Position, end bool) bool {
	last := p.pipeline.TransactionRecords[partition]
	order := commit.EndOfCommit().Compare(last.Commit)
	return order < 0 || order == 0 && (last.End || !end)
}

// DropSeams forgets what a connector had published, where the pipeline has passed it or
// was rewound over it, or the database no longer has that history.
func (p *Plan) DropSeams() {
	anyLost := false
	for _, t := range p.tables {
		anyLost = anyLost || t.record.Lost
		seam, at := t.record.Seam, t.Position()
		inside := seam != nil && !at.Before(seam.From) && at.Before(seam.Until)
		if seam != nil && (t.record.Lost || !inside) {
			t.edit().Seam = nil
		}
	}
	stillAhead := false
	for _, last := range p.pipeline.TransactionRecords {
		stillAhead = stillAhead || !last.Commit.Before(p.pipeline.Watermark)
	}
	if p.pipeline.TransactionRecords != nil && (anyLost || !stillAhead) {
		p.edit().TransactionRecords = nil
	}
}
