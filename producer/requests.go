package producer

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

func (s *session) applyRequests(newest horizon) {
	for s.requests.needsRefresh() {
		s.finishRequest(s.applyRequest(s.requests.first(), newest))
	}
}

func (s *session) tableWithTopic(topic string) (*table, error) {
	i := slices.IndexFunc(s.tables, func(t *table) bool { return t.Topic == topic })
	if i < 0 {
		return nil, fmt.Errorf("no table is published to topic %q", topic)
	}
	return s.tables[i], nil
}

// tablesOf refuses a request that could not be carried out whatever the source says.
func (s *session) tablesOf(request *request) (tables []*table, err error) {
	switch {
	case request.unreadable != nil:
		return nil, request.unreadable
	case !slices.Contains([]offsets.Action{offsets.Snapshot, offsets.Set, offsets.Reset, offsets.Follow, offsets.AcceptCopy}, request.Action):
		return nil, fmt.Errorf("this version of ctcast does not know the action %q", request.Action)
	case len(request.Topics) == 0:
		return nil, errors.New("it names no table")
	}
	for _, topic := range request.Topics {
		if (&offsets.Table{Topic: topic}).Topicless() {
			continue
		}
		t, err := s.tableWithTopic(topic)
		if err != nil {
			return nil, err
		}
		tables = append(tables, t)
	}
	return tables, nil
}

// applyRequest checks a request for every table before it changes any.
func (s *session) applyRequest(request *request, newest horizon) error {
	tables, err := s.tablesOf(request)
	if err != nil {
		return err
	}
	effects := make([]func(), len(tables))
	for i, t := range tables {
		if effects[i], err = s.effectOf(request.Request, t, newest); err != nil {
			return fmt.Errorf("table %q: %w", t.Name, err)
		}
	}
	for i, t := range tables {
		s.announce(slog.LevelInfo, t, "carrying out a request", slog.String("action", string(request.Action)), slog.String("from", s.positionOf(t).String()))
		effects[i]()
	}
	return nil
}

func (s *session) effectOf(request offsets.Request, t *table, newest horizon) (func(), error) {
	if request.Action == offsets.Reset {
		return s.resetEffect(t)
	}
	if request.Action == offsets.AcceptCopy {
		return func() { t.topic.acceptsCopy, t.topic.settled = true, false }, nil
	}
	if t.origin == nil {
		return nil, errors.New("it has no capture instance; enable CDC for it first")
	}
	if request.Action == offsets.Follow {
		return s.followEffect(t, request.To)
	}
	if request.Action == offsets.Set {
		return s.setEffect(t, request.To, newest)
	}
	if err := newest.unloadable[t]; err != nil {
		return nil, err
	}
	return func() {
		s.reload(t)
		t.AcceptSchema = request.AcceptSchema
	}, nil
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
		s.foldEnds(t)
		t.TopicID = ""
		if topic != t.Topic {
			t.Topic, t.Ends = topic, nil
			forgetPins(&t.Table)
		}
		s.begin(t)
		t.Hold, t.Notes = nil, nil
	}, nil
}

func (s *session) setEffect(t *table, to string, newest horizon) (func(), error) {
	var at source.Position
	head := newest.of(t.origin.Captures[0].ID)
	if err := head.Fault; err != nil {
		return nil, err
	}
	if s.sequences != nil && head.End.IsZero() {
		return nil, cmp.Or(t.origin.Captures[0].Fault, errors.New("its changes are not being captured"))
	}
	if to == "now" {
		at = head.End
	}
	if to != "now" && to != "earliest" {
		if err := at.UnmarshalText([]byte(to)); err != nil {
			return nil, err
		}
		if s.sequences != nil {
			at = endOfCommit(at)
		}
		if !s.fits(at) {
			return nil, fmt.Errorf("position %s has the wrong length: an LSN has %d hex digits", at, 2*s.db.CommitBytes)
		}
	}
	capture, err := t.firstCapture(at, false)
	if err != nil {
		return nil, err
	}
	if to == "earliest" || to == "now" {
		at = later(at, capture.Start)
	} else if !covers(capture, at) || head.End.Before(at) {
		return nil, fmt.Errorf("capture instance %q has the changes after %s and up to %s; choose a position in that range, or earliest or now",
			capture.Name, capture.Start, head.End)
	}
	return func() {
		s.stop(t)
		if t.moveTo(at, nil); capture.ID != t.Capture.ID {
			t.Capture = offsets.Capture{ID: capture.ID, Name: capture.Name}
		}
		t.Unstarted, t.Lost, t.Memo = true, false, ""
		if to == "now" {
			t.Memo = head.Memo
		}
	}, nil
}
