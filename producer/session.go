package producer

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// session is the life of one fenced Kafka client. Its fields belong to the
// planning goroutine, unless they say otherwise.
type session struct {
	*pipeline
	client    *kgo.Client
	limits    *topicLimits
	committer *committer
	requests  inbox
	// wake ends an idle wait when a job has a result.
	wake chan struct{}
	// background counts the goroutines that read for the session.
	background sync.WaitGroup

	// state and tables are as they will be once every planned batch is committed.
	state  offsets.Pipeline
	tables []*table
	// pending are the tables that have a handover ahead.
	pending []*table
	// touched are the tables whose records may differ from what is stored.
	touched map[*table]bool
	// news is logged after the next commit, when it has become true.
	news []func()
	// captured is the source's last listing.
	captured []source.Table
	// bound says that every table has had a feed or has left the watermark.
	bound bool
	// diverged is set while the database lacks the history that the state describes.
	diverged error
	// reporting says that the session has left a report in Kafka.
	reporting bool

	main, catchUp lane
	apart         sequenceLane
	loads         loadSchedule
	settling      settlement
	patrol        schemaPatrol
	purges        purgeSchedule
	finish        finishLine
	doubts        doubtFence
	comparing     *comparison
	// refreshedAt is when the last refresh that was finished began.
	refreshedAt time.Time
	refreshAt   time.Time
	writer      eventWriter
	side        sideTopics
}

func (p *pipeline) runSession(ctx context.Context) error {
	return p.withSession(ctx, func(ctx context.Context, s *session) error {
		if err := s.resume(ctx); err != nil {
			return err
		}
		return s.planAndReport(ctx)
	})
}

// withSession fences the pipeline's predecessor, and lets work plan batches.
func (p *pipeline) withSession(ctx context.Context, work func(context.Context, *session) error) error {
	s := &session{pipeline: p, limits: &topicLimits{}, touched: map[*table]bool{}}
	s.main.follows, s.wake = true, make(chan struct{}, 1)
	s.writer = newEventWriter(p)
	if err := s.fence(ctx); err != nil {
		return fromKafka(err)
	}
	closeClient := sync.OnceFunc(s.client.Close)
	defer closeClient()

	planning, stop := context.WithCancelCause(ctx)
	defer s.background.Wait()
	defer stop(nil)
	s.committer = startCommitter(ctx, s.client, closeClient, &p.cfg, stop)
	err := work(planning, s)
	if planning.Err() != nil {
		err = context.Cause(planning)
	}
	// The batch in hand is whole, so it is committed whatever ended the planning.
	if failed := s.committer.finish(); failed != nil {
		return failed
	}
	s.signOff(ctx, err)
	return err
}
