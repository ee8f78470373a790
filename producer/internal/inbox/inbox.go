// Package inbox follows a pipeline's requests topic, and hands the operators' requests
// to the plan one at a time and each only once.
package inbox

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/internal/state/topicend"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/tables"
)

// Inbox is the requests that have arrived and are not carried out yet.
type Inbox struct {
	plan     *tables.Plan
	follower *job.Stream[*request]
	// pending never begins with a request for a fence.
	pending []request
}

// mostAtOnce is how many requests for a fence can share one turn, and so one commit.
const mostAtOnce = 64

type request struct {
	offsets.Request
	offset      int64
	fingerprint offsets.Fingerprint
	// unreadable is why there is no Request.
	unreadable error
}

func readRequest(record *kgo.Record) request {
	parsed, err := statelog.ParseRequest(record.Value)
	return request{Request: parsed, offset: record.Offset, fingerprint: topicend.FingerprintOf(record), unreadable: err}
}

// Topic is a pipeline's requests topic.
type Topic struct {
	Client   *kgo.Client
	Kafka    []kgo.Opt
	Name, ID string
	// Ends is nil unless the pipeline is one of a fleet.
	Ends *kafka.EndWatch
}

// Open reads the requests that were queued before the start, so that they take effect
// before anything is published, and follows the rest. At a first run the stored state
// is nil, and any requests in the topic were meant for a state that is gone.
func Open(ctx context.Context, topic Topic, plan *tables.Plan, stored *offsets.State, jobs *job.Group) (*Inbox, error) {
	spans, err := kafka.Spans(ctx, topic.Client, topic.Name)
	if err != nil {
		return nil, err
	}
	whole := spans[0]
	found, done, err := topic.findPlace(ctx, whole, stored)
	if err != nil {
		return nil, err
	}
	inbox := &Inbox{plan: plan, pending: found[done:]}
	next, last := whole.To, plan.Pipeline().LastRequest
	if len(inbox.pending) > 0 {
		next = inbox.pending[0].offset
	}
	if done > 0 {
		last = found[done-1].fingerprint
	}
	plan.Requests().Resume(topic.ID, next, last)
	inbox.countWaits()

	inbox.follower = job.StartStreamAhead(ctx, jobs, mostAtOnce, func(ctx context.Context, yield func(*request) error) error {
		return topic.follow(ctx, whole.To, func(record *kgo.Record) error { return yield(new(readRequest(record))) })
	})
	return inbox, nil
}

func (t Topic) follow(ctx context.Context, from int64, each func(*kgo.Record) error) error {
	if t.Ends != nil {
		return t.Ends.Follow(ctx, t.Client, t.Name, t.ID, from, each)
	}
	// This read mostly waits, which would delay the session's other reads if it shared their client.
	client, err := kafka.Connect(ctx, t.Kafka)
	if err != nil {
		return err
	}
	defer client.Close()
	return kafka.Read(ctx, client, []kafka.Span{{Topic: t.Name, From: from, To: kafka.Follow}}, each)
}

// findPlace returns the topic's newest requests, and how many of them are done with. The
// topic may have been copied, restored or created again, so the stored offset is not
// enough: a request that was carried out a second time could skip changes.
func (t Topic) findPlace(ctx context.Context, whole kafka.Span, stored *offsets.State) (found []request, done int, err error) {
	if stored == nil {
		found, err = t.readFrom(ctx, whole, whole.To-1)
		return found, len(found), err
	}
	last, next := stored.Pipeline.LastRequest, stored.Pipeline.NextRequest
	found, err = t.readFrom(ctx, whole, next-1)
	if noneDone := next == 0 && last.Digest == ""; err != nil || noneDone {
		return found, 0, err
	}
	isLast := func(r request) bool { return r.fingerprint.Digest == last.Digest }
	// The first release stored no fingerprint, so for its state the topic's id has to do.
	sameTopic := last.Digest == "" && kafka.SameID(t.ID, stored.Pipeline.RequestsID)
	atStoredOffset := len(found) > 0 && found[0].offset == next-1
	if atStoredOffset && (sameTopic || isLast(found[0])) {
		return found, 1, nil
	}
	found, err = t.readFrom(ctx, whole, whole.From)
	if err != nil {
		return nil, 0, err
	}
	for i, r := range slices.Backward(found) {
		if isLast(r) {
			return found, i + 1, nil
		}
	}
	// Only their times are left to tell old requests from new ones.
	if last.Digest == "" && stored.Report != nil {
		last.Millis = stored.Report.Time.UnixMilli()
	}
	for done < len(found) && found[done].fingerprint.Millis <= last.Millis {
		done++
	}
	return found, done, nil
}

func (t Topic) readFrom(ctx context.Context, whole kafka.Span, from int64) (found []request, _ error) {
	span := kafka.Span{Topic: t.Name, From: max(whole.From, from), To: whole.To}
	err := kafka.Read(ctx, t.Client, []kafka.Span{span}, func(record *kgo.Record) error {
		found = append(found, readRequest(record))
		return nil
	})
	return found, err
}

// Collect takes the requests that have arrived, up to the first that is still to be carried out.
func (b *Inbox) Collect() error {
	for taken := 0; b.Empty() && taken < mostAtOnce; taken++ {
		switch arrived, status := b.follower.Take(); status {
		case job.Taken:
			b.pending = append(b.pending, *arrived)
			b.countWaits()
		case job.Pending:
			return nil
		case job.Ended:
			return fault.FromKafka(b.follower.Err())
		}
	}
	return nil
}

// countWaits moves past the first requests as long as they ask for a fence. The plan answers
// those later, so they keep no other request waiting, and never accept a restored database.
func (b *Inbox) countWaits() {
	for !b.Empty() && b.pending[0].Action == offsets.Wait {
		b.plan.Waits().Ask()
		b.pass(nil)
	}
}

// Empty reports whether no request is waiting.
func (b *Inbox) Empty() bool { return len(b.pending) == 0 }

// TableIDs returns those that the waiting requests name.
func (b *Inbox) TableIDs() (ids []string) {
	for _, r := range b.pending {
		ids = append(ids, r.Topics...)
	}
	return ids
}

// NextRepair returns the first request if that is a repair, and otherwise nil.
func (b *Inbox) NextRepair() *offsets.Request {
	if b.Empty() || b.pending[0].Action != offsets.Repair {
		return nil
	}
	return &b.pending[0].Request
}

// NeedsRefresh reports whether the first request is one that a refresh carries out.
func (b *Inbox) NeedsRefresh() bool { return !b.Empty() && b.NextRepair() == nil }

// Apply carries out or refuses each request up to the first repair.
func (b *Inbox) Apply(heads tables.Heads) {
	for b.NeedsRefresh() {
		b.applyFirst(heads)
	}
}

func (b *Inbox) applyFirst(heads tables.Heads) {
	refused := b.pending[0].unreadable
	if refused == nil {
		refused = b.plan.Requests().Apply(b.pending[0].Request, heads)
	}
	b.Finish(refused)
}

// ApplyPauses carries out the first requests as long as they pause or resume, which needs no source.
func (b *Inbox) ApplyPauses() {
	for !b.Empty() && slices.Contains([]offsets.Action{offsets.Pause, offsets.Resume}, b.pending[0].Action) {
		b.applyFirst(tables.Heads{})
	}
}

// RefuseInvalid refuses the first requests as long as they could not be carried out whatever the source
// says. It carries out the pauses among them.
func (b *Inbox) RefuseInvalid() {
	for b.NeedsRefresh() {
		_, invalid := b.plan.Requests().TablesOf(b.pending[0].Request)
		refused := cmp.Or(b.pending[0].unreadable, invalid)
		if refused == nil {
			return
		}
		b.Finish(refused)
		b.ApplyPauses()
	}
}

// Finish moves past the first request, which was refused unless the cause is nil.
func (b *Inbox) Finish(refused error) {
	b.pass(refused)
	b.countWaits()
}

func (b *Inbox) pass(refused error) {
	first := b.pending[0]
	b.pending = b.pending[1:]
	b.plan.Requests().Finish(first.offset, first.fingerprint, refused)
}
