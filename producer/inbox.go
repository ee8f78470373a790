package producer

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/internal/statelog"
	"github.com/ctcast/ctcast/internal/topicend"
	"github.com/ctcast/ctcast/offsets"
)

// inbox follows the requests topic.
type inbox struct {
	follower *job[request]
	pending  []request
}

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

// openInbox reads the requests that were queued before the start, so that they
// take effect before anything is published, and follows the rest. At a first run
// there is no stored state, and those in the topic were meant for one that is gone.
func (s *session) openInbox(ctx context.Context, topicID string, stored *offsets.State) error {
	spans, err := kafka.Spans(ctx, s.client, offsets.RequestsTopic(s.cfg.Name))
	if err != nil {
		return err
	}
	whole := spans[0]
	found, done, err := s.findRequests(ctx, whole, topicID, stored)
	if err != nil {
		return err
	}
	s.requests.pending = found[done:]
	s.state.RequestsID, s.state.NextRequest = topicID, whole.To
	if done > 0 {
		s.state.LastRequest = found[done-1].fingerprint
	}
	if next := s.requests.first(); next != nil {
		s.state.NextRequest = next.offset
	}
	opts, rest := s.cfg.Kafka, kafka.Span{Topic: whole.Topic, From: whole.To, To: kafka.Follow}
	s.requests.follower = startJob(ctx, s, func(ctx context.Context, yield func(request) error) error {
		return kafka.Read(ctx, opts, []kafka.Span{rest}, func(record *kgo.Record) error { return yield(readRequest(record)) })
	})
	return nil
}

// findRequests returns the topic's newest requests, and how many of them are done
// with. The topic may have been copied, restored or created again: a request that
// was carried out a second time could skip changes.
func (s *session) findRequests(ctx context.Context, whole kafka.Span, topicID string, stored *offsets.State) (found []request, done int, err error) {
	read := func(from int64) error {
		found = nil
		span := kafka.Span{Topic: whole.Topic, From: max(whole.From, from), To: whole.To}
		return kafka.Read(ctx, s.cfg.Kafka, []kafka.Span{span}, func(record *kgo.Record) error {
			found = append(found, readRequest(record))
			return nil
		})
	}
	if stored == nil {
		err = read(whole.To - 1)
		return found, len(found), err
	}
	last, next := s.state.LastRequest, s.state.NextRequest
	if err := read(next - 1); err != nil || next == 0 && last.Digest == "" {
		return found, 0, err
	}
	isLast := func(r request) bool { return r.fingerprint.Digest == last.Digest }
	// State of an earlier version has no fingerprint.
	trusted := last.Digest == "" && kafka.SameID(topicID, s.state.RequestsID)
	if len(found) > 0 && found[0].offset == next-1 && (trusted || isLast(found[0])) {
		return found, 1, nil
	}
	if err := read(whole.From); err != nil {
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
	s.state.LastRequest = s.requests.first().fingerprint
	s.requests.pending, s.state.NextRequest = s.requests.pending[1:], offset+1
	if refused != nil {
		s.state.Refused = &offsets.Refusal{Offset: offset, Reason: refused.Error()}
		s.news = append(s.news, func() { s.log.Warn("a request was refused", "offset", offset, "error", refused) })
	}
}
