package producer

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/internal/statelog"
	"github.com/ctcast/ctcast/offsets"
)

// inbox follows the requests topic.
type inbox struct {
	follower *job[request]
	pending  []request
}

type request struct {
	offsets.Request
	offset int64
	// unreadable is why there is no Request.
	unreadable error
}

func readRequest(record *kgo.Record) request {
	parsed, err := statelog.ParseRequest(record.Value)
	return request{Request: parsed, offset: record.Offset, unreadable: err}
}

// openInbox reads the requests that were queued before the start, so that they
// take effect before anything is published, and follows the rest.
func (s *session) openInbox(ctx context.Context, topicID string, firstRun bool) error {
	spans, err := kafka.Spans(ctx, s.client, offsets.RequestsTopic(s.cfg.Name))
	if err != nil {
		return err
	}
	queued := spans[0]
	switch {
	case firstRun:
		queued.From = queued.To // they were meant for state that is gone
	case topicID == s.state.RequestsID:
		queued.From = min(max(queued.From, s.state.NextRequest), queued.To)
	}
	s.state.RequestsID, s.state.NextRequest = topicID, queued.From
	opts := s.cfg.Kafka
	err = kafka.Read(ctx, opts, []kafka.Span{queued}, func(record *kgo.Record) error {
		s.requests.pending = append(s.requests.pending, readRequest(record))
		return nil
	})
	if err != nil {
		return err
	}
	queued.From, queued.To = queued.To, kafka.Follow
	s.requests.follower = startJob(ctx, s, func(ctx context.Context, yield func(request) error) error {
		return kafka.Read(ctx, opts, []kafka.Span{queued}, func(record *kgo.Record) error { return yield(readRequest(record)) })
	})
	return nil
}

// collect takes a request that has arrived, unless one is still to be carried out.
func (b *inbox) collect() error {
	if len(b.pending) > 0 {
		return nil
	}
	arrived, ok, ended := b.follower.take()
	if ended {
		return b.follower.err
	}
	if ok {
		b.pending = append(b.pending, arrived)
	}
	return nil
}

func (b *inbox) first() *request {
	if len(b.pending) == 0 {
		return nil
	}
	return &b.pending[0]
}

// needsRefresh reports whether the first request is one that a refresh carries out.
func (b *inbox) needsRefresh() bool { return b.first() != nil && b.first().Action != offsets.Repair }

// finishRequest moves past the first request, which was refused if there is a cause.
func (s *session) finishRequest(refused error) {
	offset := s.requests.first().offset
	s.requests.pending, s.state.NextRequest = s.requests.pending[1:], offset+1
	if refused != nil {
		s.state.Refused = &offsets.Refusal{Offset: offset, Reason: refused.Error()}
		s.news = append(s.news, func() { s.log.Warn("a request was refused", "offset", offset, "error", refused) })
	}
}
