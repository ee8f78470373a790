package stream

import (
	"context"
	"errors"
	"time"

	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/crowd"
	"github.com/ctcast/ctcast/producer/internal/event"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/producer/internal/track"
	"github.com/ctcast/ctcast/source"
)

// Options are what the reading of changes needs from its session.
type Options struct {
	Source   source.Source
	Plan     *tables.Plan
	Writer   *event.Writer
	Pace     *commit.Pace
	Jobs     *job.Group
	Schedule job.Schedule
	Log      *track.Log
	// A lane of a log needs its permit to read a backlog.
	MainPermit, CatchUpPermit *crowd.Permit
	// CheckName fails if another table has taken a table's first name.
	CheckName func(context.Context, *tables.Table) error
	// Transactions returns the transaction topic, or nil if there is none.
	Transactions func() *event.SideTopic
}

// Publisher is the part of streaming that every Order shares. It writes changes, looks
// at them for signs of trouble, and says when to poll next.
type Publisher struct {
	opts Options

	nextPoll time.Time
	pause    time.Duration
	// oversized spaces out the reads of changes that are too large for their topics.
	oversized map[*tables.Table]job.Retries
	// keyMovedAt has the last change that gave a row a new key, for each unordered capture.
	keyMovedAt map[*tables.Table]source.Position
	// toldUnwritten has the tables for which mindUnwritten has warned.
	toldUnwritten map[*tables.Table]bool
	// toldDropped is the same for mindDropped.
	toldDropped map[*tables.Table]bool
}

// NewPublisher returns the publisher of one session.
func NewPublisher(opts Options) *Publisher {
	return &Publisher{
		opts: opts, oversized: map[*tables.Table]job.Retries{},
		keyMovedAt: map[*tables.Table]source.Position{}, toldUnwritten: map[*tables.Table]bool{}, toldDropped: map[*tables.Table]bool{},
	}
}

// NextPoll returns when the source is to be asked for new changes.
func (p *Publisher) NextPoll() time.Time { return p.nextPoll }

func (p *Publisher) pollIsDue() bool { return !time.Now().Before(p.nextPoll) }

// busyShare is the part of the poll interval that follows a poll which found changes,
// since more are likely.
const busyShare = 0.25

// schedulePoll follows a poll that began at some time. After one that found changes the pause
// is a share of the poll interval, and it doubles from there up to the whole.
func (p *Publisher) schedulePoll(began time.Time, foundChanges bool, share float64) {
	if foundChanges {
		p.pause = 0
	}
	interval := p.opts.Schedule.Poll
	p.pause = min(max(time.Duration(share*float64(interval)), 2*p.pause), interval)
	p.nextPoll = began.Add(p.pause)
}

// publish adds a change's events to a batch, and returns their number. Its errors hold the table.
func (p *Publisher) publish(b *commit.Batch, t *tables.Table, change *source.Change, order *event.Ordinals, draft *event.Draft) (events int64, _ error) {
	if change.Undecided {
		p.mindUndecided(t, change)
	}
	if change.Op == source.Unmatched {
		return 0, nil
	}
	if len(t.Feed().Capture.Unwritten) > 0 {
		if edited := p.mindUnwritten(t, change.Before); edited {
			draft = nil
		}
	}
	written, err := p.opts.Writer.WriteChange(b, t, change, order, draft)
	if err != nil {
		if errors.Is(err, event.ErrOversized) {
			retries := p.oversized[t]
			retries.Postpone(p.opts.Schedule)
			p.oversized[t] = retries
		}
		return 0, err
	}
	if t.Feed().Outbox != nil {
		p.mindDropped(t, change)
		return written.Events, nil
	}
	t.Pass().NoteChange(change, b.Time())
	if written.Events > 0 {
		p.screen(t, change, written)
	}
	return written.Events, nil
}

// mindDropped warns of an update in an outbox, whose application may expect it to be sent.
func (p *Publisher) mindDropped(t *tables.Table, change *source.Change) {
	if change.Op == source.Update && !p.toldDropped[t] && !t.Feed().Skips(source.Update) {
		p.toldDropped[t] = true
		p.opts.Log.WarnOnce(t.Name(), "a row of the outbox was updated; only inserts are sent as messages")
	}
}

// VerifyRetries keeps a table whose change was too large held until its next try is due.
func (p *Publisher) VerifyRetries(_ context.Context, chosen []tables.Choice) (map[*tables.Table]error, error) {
	found := map[*tables.Table]error{}
	for _, t := range tables.Of(chosen) {
		if t.Stream().State() == tables.Held && !t.Hold().Gap && !p.oversized[t].Due() {
			found[t] = fault.Holdf("%s", t.Hold().Reason)
		}
	}
	return found, nil
}
