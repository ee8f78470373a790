package producer

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// refresh compares the tables with the source's catalog, Kafka's topics and
// the operators' requests, and gives held tables another try. It changes each
// table in steps that are safe to store, so a failure halfway leaves no harm.
func (s *session) refresh(ctx context.Context) error {
	began := time.Now()
	if err := s.checkHistory(ctx); err != nil {
		return err
	}
	if s.diverged != nil {
		s.refreshAt = time.Now().Add(s.cfg.RefreshInterval)
		return nil
	}
	s.dropSeams()
	newest, err := s.readCatalog(ctx)
	if err != nil {
		return err
	}
	s.applyRequests(newest)
	if err := s.confirmStarts(ctx); err != nil {
		return err
	}
	wanted := s.chooseCaptures(newest)
	s.dropSeams() // again, as a request may have rewound a table
	if wanted, err = s.verify(ctx, wanted, s.distrust, s.hold); err != nil {
		return err
	}
	if err := s.bindAll(ctx, wanted); err != nil {
		return err
	}
	s.refreshedAt, s.refreshAt, s.bound = began, time.Now().Add(s.cfg.RefreshInterval), true
	return s.advise(ctx)
}

// readCatalog takes stock of the tables, and returns where those that start now may do so.
func (s *session) readCatalog(ctx context.Context) (newest horizon, err error) {
	if s.oneLog != nil {
		// Before the catalog, so that a capture that began earlier has its final start.
		if newest.shared, _, err = s.oneLog.Newest(ctx); err != nil {
			return newest, err
		}
	}
	captured, err := s.src.Tables(ctx)
	if err != nil {
		return newest, err
	}
	if s.takeStock(captured); s.sequences != nil {
		return s.startingHeads(ctx)
	}
	return newest, nil
}

// checkHistory keeps the state as it is while the database is not the one that
// it describes, in case --source is merely wrong. Only an operator's request or
// --on-gap snapshot adopts the new history.
func (s *session) checkHistory(ctx context.Context) error {
	if s.oneLog == nil {
		return nil
	}
	err := s.oneLog.Confirm(ctx, s.state.Mark)
	if !errors.Is(err, source.ErrDiverged) {
		if err == nil {
			s.diverged = nil
		}
		return err
	}
	s.diverge(err)
	for s.requests.needsRefresh() {
		_, err := s.tablesOf(s.requests.first())
		if err == nil {
			break
		}
		s.finishRequest(err)
	}
	if !s.cfg.SnapshotOnGap && !s.requests.needsRefresh() {
		return nil
	}
	newest, mark, err := s.oneLog.Newest(ctx)
	if err != nil {
		return err
	}
	s.state.Watermark, s.state.Mark, s.state.Counts, s.diverged = newest, mark, nil, nil
	for _, t := range s.tables {
		t.moveTo(newest, nil)
		t.Lost, t.Definition, s.touched[t] = t.Generation > 0, nil, true
		s.unsettle(t)
	}
	return nil
}

func (s *session) diverge(cause error) {
	s.diverged = cause
	for _, t := range s.tables {
		if !t.Deselected {
			s.hold(t, cause)
		}
	}
	// With nothing to wait for, adopt the new history at once.
	if s.cfg.SnapshotOnGap {
		s.refreshSoon()
	}
}

// takeStock links the tables to the catalog, and adds the new ones.
func (s *session) takeStock(captured []source.Table) {
	names := make([]string, len(s.tables))
	for i, t := range s.tables {
		names[i] = t.Name
	}
	s.captured = captured
	found := s.survey(s.tables, captured)
	for i, t := range s.tables {
		if s.touched[t] = true; t.Name != names[i] {
			s.announce(slog.LevelInfo, t, "table was renamed, and keeps its topic", slog.String("was", names[i]), slog.String("topic", t.Topic))
		}
	}
	if len(s.tables) == 0 && s.cfg.FromEarliest {
		s.rewindToEarliest(found.added)
	}
	for _, t := range found.added {
		s.tables = append(s.tables, t)
		s.begin(t)
	}
	s.listTopicless(found.topicless)
	for _, slip := range found.slips {
		s.warnOnce("", slip)
	}
}

// selectsUnnamed reports whether a table without a name may be one that is wanted.
func (c Config) selectsUnnamed() bool {
	return len(c.Tables) == 0 || slices.ContainsFunc(c.Tables, func(pattern string) bool { return strings.Contains(pattern, "*") })
}

// rewindToEarliest starts a new pipeline's watermark with its oldest table.
func (s *session) rewindToEarliest(tables []*table) {
	for _, t := range tables {
		if c, err := t.firstCapture(source.Position{}, false); err == nil && !c.Start.IsZero() && c.Start.Before(s.state.Watermark) {
			s.state.Watermark, s.state.Counts = c.Start, nil
		}
	}
	s.regroup()
}

// begin makes a table wait for its start as a new one does.
func (s *session) begin(t *table) {
	s.stop(t)
	floor := endOfCommit(s.state.Watermark)
	if s.cfg.FromEarliest && t.Generation == 0 {
		floor = source.Position{}
	}
	t.moveTo(floor, nil)
	t.Unstarted, t.Lost, t.Load, t.Capture, t.Memo, t.blockedBy = true, false, nil, offsets.Capture{}, "", nil
	if !s.cfg.SkipSnapshot {
		t.Load = wholeTable(t.ValueSchemaID != 0)
	}
}

// reload makes a table wait for a new start, at which it is loaded and swept.
// It keeps its position, so that every change still retained is published.
func (s *session) reload(t *table) {
	s.stop(t)
	t.retryLoadAt, t.loadFailed = time.Time{}, false
	// Where rows lag, the memo lasts until the start: it shows whether a source.History is whole.
	if !s.db.RowsLag {
		t.Memo = ""
	}
	t.Unstarted, t.Lost, t.TopicID, t.Load, t.blockedBy = true, false, "", wholeTable(true), nil
}

func wholeTable(sweep bool) *offsets.Load {
	return &offsets.Load{Ranges: []source.Range{{}}, Sweep: sweep}
}
