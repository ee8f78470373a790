package producer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// inbox follows the requests topic.
type inbox struct {
	arrived chan *kgo.Record
	failed  chan error
	pending []*kgo.Record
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
	box := &inbox{arrived: make(chan *kgo.Record), failed: make(chan error, 1)}
	s.requests = box
	err = kafka.Read(ctx, s.cfg.Kafka, []kafka.Span{queued}, func(record *kgo.Record) error {
		box.pending = append(box.pending, record)
		return nil
	})
	if err != nil {
		return err
	}
	queued.From, queued.To = queued.To, kafka.Follow
	s.background.Go(func() {
		box.failed <- kafka.Read(ctx, s.cfg.Kafka, []kafka.Span{queued}, func(record *kgo.Record) error {
			select {
			case box.arrived <- record:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
	return nil
}

func (b *inbox) collect() error {
	select {
	case record := <-b.arrived:
		b.pending = append(b.pending, record)
	case err := <-b.failed:
		return err
	default:
	}
	return nil
}

func (s *session) applyRequests(newest source.Position) {
	for _, record := range s.requests.pending {
		s.state.NextRequest = record.Offset + 1
		if err := s.applyRequest(record.Value, newest); err != nil {
			s.state.Refused = &offsets.Refusal{Offset: record.Offset, Reason: err.Error()}
			s.news = append(s.news, func() { s.log.Warn("a request was refused", "offset", record.Offset, "error", err) })
		}
	}
	s.requests.pending = nil
}

// applyRequest checks a request for every table before it changes any.
func (s *session) applyRequest(value []byte, newest source.Position) error {
	request, err := offsets.ParseRequest(value)
	if err != nil {
		return err
	}
	if len(request.Topics) == 0 {
		return errors.New("it names no table")
	}
	tables, effects := make([]*table, len(request.Topics)), make([]func(), len(request.Topics))
	for i, topic := range request.Topics {
		at := slices.IndexFunc(s.tables, func(t *table) bool { return t.Topic == topic })
		if at < 0 {
			return fmt.Errorf("no table is published to topic %q", topic)
		}
		tables[i] = s.tables[at]
		if effects[i], err = s.effectOf(request, tables[i], newest); err != nil {
			return fmt.Errorf("table %q: %w", tables[i].Name, err)
		}
	}
	for i, t := range tables {
		s.announce(slog.LevelInfo, t, "carrying out a request", slog.String("action", string(request.Action)), slog.String("from", s.positionOf(t).String()))
		effects[i]()
	}
	return nil
}

func (s *session) effectOf(request offsets.Request, t *table, newest source.Position) (func(), error) {
	if request.Action == offsets.Reset {
		return s.resetEffect(t)
	}
	if t.origin == nil {
		return nil, errors.New("it has no capture instance; enable CDC for it first")
	}
	switch request.Action {
	case offsets.Snapshot:
		return func() {
			s.reload(t)
			t.AcceptSchema = request.AcceptSchema
		}, nil
	case offsets.Set:
		return s.setEffect(t, request.To, newest)
	default:
		return nil, fmt.Errorf("this version of ctcast does not know the action %q", request.Action)
	}
}

func (s *session) resetEffect(t *table) (func(), error) {
	topic := t.Topic
	if t.origin != nil && t.origin.Name != "" && (t.FirstName == "" || t.settings.Topic != "") {
		topic = s.topicFor(t)
	}
	for _, other := range s.tables {
		if other != t && kafka.CollisionKey(other.Topic) == kafka.CollisionKey(topic) {
			return nil, fmt.Errorf("topic %s belongs to table %q; set another `topic` under table-settings", topic, other.Name)
		}
	}
	return func() {
		if t.TopicID = ""; topic != t.Topic {
			t.Topic = topic
			forgetPins(&t.Table)
		}
		s.begin(t)
		t.Hold, t.Notes = nil, nil
	}, nil
}

func (s *session) setEffect(t *table, to string, newest source.Position) (func(), error) {
	at := newest
	if to != "now" && to != "earliest" {
		if err := at.UnmarshalText([]byte(to)); err != nil {
			return nil, err
		}
		if !s.fits(at) {
			return nil, fmt.Errorf("position %s has the wrong length: an LSN has %d hex digits", at, 2*s.db.CommitBytes)
		}
	}
	floor := at
	if to == "earliest" {
		floor = source.Position{}
	}
	capture, err := t.firstCapture(floor, false)
	if err != nil {
		return nil, err
	}
	if to == "earliest" || to == "now" {
		at = later(floor, capture.Start)
	} else if !covers(capture, at) || newest.Before(at) {
		return nil, fmt.Errorf("capture instance %q has the changes after %s and up to %s; choose a position in that range, or earliest or now",
			capture.Name, capture.Start, newest)
	}
	return func() {
		s.stop(t)
		t.moveTo(at, nil)
		t.Unstarted, t.Lost, t.TopicID = true, false, ""
	}, nil
}
