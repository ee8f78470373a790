package tables

import (
	"iter"

	"github.com/ctcast/ctcast/offsets"
)

// Topic is the part of a table's record that describes its topic.
//
// How the topic ends is in that record too, except for partitions that were written
// lately. The pipeline's record carries those, as every commit rewrites it anyway. So
// a busy table's record is left alone, and an idle table costs nothing.
type Topic struct{ t *Table }

// Topic returns that part of the table's life.
func (t *Table) Topic() Topic { return Topic{t} }

// Table returns the table whose topic it is.
func (tp Topic) Table() *Table { return tp.t }

// Share returns the table's part of its topic.
func (tp Topic) Share() offsets.Share { return tp.t.record.Share }

// Ends returns how each partition ends, or nil if that is unknown. The result must not be changed.
func (tp Topic) Ends() offsets.Ends {
	return (&offsets.State{Pipeline: tp.t.plan.pipeline}).EndsOf(&tp.t.record)
}

// SetEnds records how the whole topic ends.
func (tp Topic) SetEnds(ends offsets.Ends) {
	t := tp.t
	t.edit().Ends = ends
	t.plan.dropCarried(t.ID())
}

func (p *Plan) dropCarried(id string) {
	if p.carried[id] != nil {
		delete(p.edit().Ends, id)
		delete(p.carried, id)
	}
}

// FoldEnds moves the ends that the pipeline's record carries into the table's.
func (tp Topic) FoldEnds() {
	tp.SetEnds(tp.Ends())
	tp.t.Routes().foldEnds(tp.t.plan.pipeline)
}

// Grow records how a batch that adds some records leaves a partition. It fills in the
// end's Start and Total.
func (tp Topic) Grow(partition int32, end offsets.End, added int64) {
	tp.t.grow(tp.t.ID(), tp.t.record.Ends, partition, end, added)
}

// grow takes the id under which the ends are carried, and those that the table's record has.
func (t *Table) grow(id string, stored offsets.Ends, partition int32, end offsets.End, added int64) {
	pipeline := t.plan.edit()
	carried := pipeline.Ends[id]
	if carried == nil {
		carried = offsets.Ends{}
		pipeline.Ends[id], t.plan.carried[id] = carried, t
	}
	before, written := carried[partition]
	if !written {
		before, written = stored[partition]
	}
	end.Start = before.Start
	if !written {
		end.Start = end.From
	}
	if !written || before.Total > 0 {
		end.Total = before.Total + added
	}
	carried[partition] = end
}

// CarriedEnds yields each table whose ends the pipeline's record carries, and their number.
func (p *Plan) CarriedEnds() iter.Seq2[*Table, int] {
	return func(yield func(*Table, int) bool) {
		for id, t := range p.carried {
			if !yield(t, len(p.pipeline.Ends[id])) {
				return
			}
		}
	}
}

// Recognize records the id and the ends of a topic that was found to have the table's events.
func (tp Topic) Recognize(id string, ends offsets.Ends) {
	tp.SetEnds(ends)
	tp.t.edit().TopicID = id
}

// CopyApproved reports whether an operator has vouched for the topic, should it be a copy.
func (tp Topic) CopyApproved() bool { return tp.t.copyApproved }

// DropApproval follows a look at the topic, as an approval holds for one look only.
func (tp Topic) DropApproval() { tp.t.copyApproved = false }

// MoveToCopy is Recognize for an approved copy, whose offsets are not the original's.
func (tp Topic) MoveToCopy(id string, ends offsets.Ends) {
	tp.Recognize(id, ends)
	if record := tp.t.edit(); record.Base != nil {
		record.Base = &offsets.Base{Generation: record.Base.Generation}
	}
}

// PlainAlternative returns the topic that a table which has published nothing may have
// had under a state that is lost, or "". See selection.Selector.PlainTopic.
func (tp Topic) PlainAlternative() string {
	t := tp.t
	plain := t.plan.selector.PlainTopic(t.origin)
	if t.record.ValueSchemaID != 0 || t.settings.Topic != "" || t.record.Topic == plain || t.IsOutbox() {
		return ""
	}
	return plain
}

// UsePlainAlternative moves the table to that topic, unless another table has it.
func (tp Topic) UsePlainAlternative() {
	if plain := tp.PlainAlternative(); tp.t.plan.occupantsBut(tp.t).Clash(plain, tp.Share()) == nil {
		tp.t.edit().Topic = plain
	}
}

// Configured returns the topic that the table would have after a reset. A renamed
// table stays in its topic unless its settings name another.
func (tp Topic) Configured() string {
	t := tp.t
	named := t.origin != nil && t.origin.Name != ""
	keepsItsTopic := t.record.FirstName != "" && t.settings.Topic == "" && t.IsOutbox() == (t.settings.Outbox != nil)
	if !named || keepsItsTopic {
		return t.record.Topic
	}
	return t.plan.selector.Topic(t.origin, t.settings, t.record.Topic)
}

// ConfiguredShare returns the part of that topic which the table would have.
func (tp Topic) ConfiguredShare() offsets.Share {
	t := tp.t
	if t.origin == nil || t.origin.Name == "" {
		return t.record.Share
	}
	return t.plan.selector.Share(&t.record, t.settings)
}
