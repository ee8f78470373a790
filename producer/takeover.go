package producer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/internal/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// ConnectorOffset is the offset that Kafka Connect stored for a Debezium connector.
type ConnectorOffset struct {
	Commit source.Position `json:"commit"`
	// ChangeLSN is that of the last change sent, and Rows counts the rows of the
	// change table that were sent with it. If it is empty, all of Commit was sent.
	ChangeLSN string `json:"change_lsn,omitempty"`
	Rows      int    `json:"rows,omitempty"`
	// Open is a commit whose end had not gone to the transaction topic.
	Open source.Position `json:"open,omitzero"`
	// Stored is when Connect wrote the offset, if that is known.
	Stored time.Time `json:"stored,omitzero"`
}

// Takeover describes the Debezium connector whose topics a pipeline continues.
type Takeover struct {
	// Offset reads the connector's offset. It is called again to see that it stands still.
	Offset func(context.Context) (ConnectorOffset, error)
	// Quiet is how long neither the offset nor a topic may advance.
	Quiet time.Duration
	// CleanStop vouches that the connector published nothing beyond its offset.
	// It is needed only where the records do not tell.
	CleanStop bool
	// MovedKeys accepts that the connector itself has changed the bytes or the
	// partitions of keys, and continues as its newest record does.
	MovedKeys bool
	DryRun    bool
	// Approve, if set, sees the plan before anything is written, and may refuse it.
	Approve func(*TakeoverPlan) error
}

// TakeoverPlan says where a pipeline continues a connector's topics.
type TakeoverPlan struct {
	Offset ConnectorOffset `json:"offset"`
	// Release is the version of Debezium that wrote the newest record, if it says.
	// It stands in for an empty version in Config.Format.
	Release string          `json:"release,omitempty"`
	Topics  []TakeoverTopic `json:"topics"`
}

// TakeoverTopic is the plan for one table's topic.
type TakeoverTopic struct {
	Table string `json:"table"`
	Topic string `json:"topic"`
	// Partitions are those that keys are spread over; zero if the topic does not exist yet.
	Partitions  int `json:"partitions"`
	KeySchemaID int `json:"key_schema_id,omitempty"`
	KeysChecked int `json:"keys_checked"`
	// Skipped events are in the topic already; Tombstones are missing there.
	Skipped    int      `json:"skipped"`
	Tombstones int      `json:"tombstones"`
	Notes      []string `json:"notes,omitempty"`
}

// takeover is one attempt to continue a connector's topics.
type takeover struct {
	*pipeline
	Takeover
	offset ConnectorOffset
	// start precedes every change that the connector may not have published.
	start, newest source.Position
	mark          source.Mark
	heirs         []*heir
	// topics and spans are the topics as they were first seen.
	topics map[string]kafka.Topic
	spans  []kafka.Span
	// bounds and boundKeyID describe the end of the transaction topic.
	bounds     map[int32]offsets.TransactionRecord
	boundKeyID int
}

// heir is a table that inherits a topic.
type heir struct {
	choice
	plan TakeoverTopic
	// release is that of its newest event, which was written at releaseTime.
	release     string
	releaseTime time.Time
}

// TakeOver gives a pipeline that has never run the state with which Run
// continues a stopped connector's topics, so that no change is lost or repeated
// and every key keeps its bytes and its partition. It refuses, and writes no
// state, where the topics do not show how.
func TakeOver(ctx context.Context, src source.Source, cfg Config, from Takeover) (*TakeoverPlan, error) {
	p, err := newPipeline(src, cfg)
	if err != nil {
		return nil, err
	}
	if p.oneLog == nil {
		return nil, configError(errors.New("a connector can be continued only from a source with one log"))
	}
	if p.cfg.Format.Encoding == schema.NativeAvro {
		return nil, configError(errors.New("a connector's topics can be continued only in one of Debezium's formats"))
	}
	client, err := kafka.Connect(ctx, p.cfg.Kafka)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	t := &takeover{pipeline: p, Takeover: from, bounds: map[int32]offsets.TransactionRecord{}}
	if err := t.locate(ctx, client); err != nil {
		return nil, err
	}
	quiet := time.After(t.Quiet)
	err = t.examineAll(ctx)
	select {
	case <-quiet:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// A running connector explains whatever else was wrong.
	if moved := t.checkStill(ctx, client); moved != nil {
		return nil, moved
	} else if err != nil {
		return nil, err
	}
	plan := t.newPlan()
	if t.Approve != nil {
		if err := t.Approve(plan); err != nil {
			return nil, err
		}
	}
	if t.DryRun {
		return plan, nil
	}
	return plan, p.withSession(ctx, t.store)
}

// locate finds the offset, the tables and the present ends of their topics.
func (t *takeover) locate(ctx context.Context, client *kgo.Client) (err error) {
	if _, err := statelog.Read(ctx, t.cfg.Kafka, t.cfg.Name); !errors.Is(err, statelog.ErrNoState) {
		return t.errHasState(err)
	}
	if t.db, err = t.src.Describe(ctx); err != nil {
		return err
	}
	if t.offset, err = t.Offset(ctx); err != nil {
		return err
	}
	if t.newest, t.mark, err = t.oneLog.Newest(ctx); err != nil {
		return err
	}
	if !t.fits(t.offset.Commit) || t.newest.Before(t.offset.Commit) {
		return fmt.Errorf("the connector's offset %s is not in the log of database %q, which ends at %s; check that --source is the server that the connector read",
			t.offset.Commit, t.db.Name, t.newest)
	}
	if t.start = t.offset.Commit; t.offset.ChangeLSN != "" {
		t.start = t.startOf(t.offset.Commit)
	}
	if open := t.offset.Open; t.cfg.Format.Debezium.Transactions && t.fits(open) && !t.offset.Commit.Before(open) {
		t.start = t.startOf(open)
	}
	if err := t.findHeirs(ctx); err != nil {
		return err
	}
	t.topics, t.spans, err = t.observe(ctx, client)
	return err
}

func (t *takeover) errHasState(unreadable error) error {
	if unreadable != nil {
		return unreadable
	}
	return fmt.Errorf("pipeline %q already has state in topic %s; continue it with `ctcast run`, or import under another --name",
		t.cfg.Name, offsets.Topic(t.cfg.Name))
}

// startOf returns the position before a commit's first row.
func (t *takeover) startOf(commit source.Position) source.Position {
	return source.NewPosition(commit.Commit(), make([]byte, t.db.RowBytes))
}

func (t *takeover) findHeirs(ctx context.Context) error {
	captured, err := t.src.Tables(ctx)
	if err != nil {
		return err
	}
	found := t.survey(nil, captured)
	if err := t.checkSelection(ctx, found); err != nil {
		return err
	}
	if err := t.checkNewTables(found, true); err != nil {
		return configError(err)
	}
	for _, table := range found.added {
		capture, err := table.firstCapture(t.start, false)
		if err == nil {
			err = capture.Fault
		}
		if err != nil {
			return fmt.Errorf("table %q: %w", table.Name, err)
		}
		if !covers(capture, t.start) {
			return fmt.Errorf("capture instance %q of table %q does not reach back to the connector's offset %s: cleanup has passed it, or capture began later. "+
				"Let the connector publish a new change and stop it again, or leave the table out", capture.Name, table.Name, t.offset.Commit)
		}
		table.Unstarted, table.Generation, table.Capture = false, 1, offsets.Capture{ID: capture.ID, Name: capture.Name}
		table.Settled = &offsets.Settled{Position: t.start, Time: time.Now().UTC()}
		t.heirs = append(t.heirs, &heir{choice: choice{table, capture}, plan: TakeoverTopic{Table: table.Name, Topic: table.Topic}})
	}
	return nil
}

// observe describes the topics that the connector writes.
func (t *takeover) observe(ctx context.Context, client *kgo.Client) (map[string]kafka.Topic, []kafka.Span, error) {
	names := slices.DeleteFunc([]string{t.cfg.heartbeatTopic(), t.cfg.transactionTopic()}, func(name string) bool { return name == "" })
	for _, h := range t.heirs {
		names = append(names, h.table.Topic)
	}
	topics, err := kafka.Describe(ctx, client, names...)
	if err != nil {
		return nil, nil, err
	}
	for _, topic := range topics {
		if topic.Err != nil {
			return nil, nil, fmt.Errorf("%w; the Kafka login needs to describe, read and write it", topic.Err)
		}
	}
	spans, err := kafka.Spans(ctx, client, slices.DeleteFunc(names, func(name string) bool { return !topics[name].Exists })...)
	return topics, spans, err
}

func (t *takeover) checkStill(ctx context.Context, client *kgo.Client) error {
	const remedy = "the connector is still running. Stop it with PUT /connectors/NAME/stop, and try again"
	_, spans, err := t.observe(ctx, client)
	if err != nil {
		return err
	}
	for i, span := range spans {
		if i >= len(t.spans) || span.Topic != t.spans[i].Topic || span.To != t.spans[i].To {
			return fmt.Errorf("topic %s has just grown: %s", span.Topic, remedy)
		}
	}
	offset, err := t.Offset(ctx)
	if err == nil && offset != t.offset {
		err = errors.New("a new offset has just been stored: " + remedy)
	}
	return err
}

func (t *takeover) examineAll(ctx context.Context) error {
	if !slices.ContainsFunc(t.heirs, func(h *heir) bool { return t.topics[h.table.Topic].Exists }) {
		return fmt.Errorf("none of the tables' topics exists, such as %s; check --brokers, and whether a transform renames them", t.heirs[0].table.Topic)
	}
	const atOnce = 8
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	group.Go(func() error { return t.examineTransactions(ctx) })
	for _, h := range t.heirs {
		group.Go(func() error {
			if err := t.examine(ctx, h); err != nil {
				return fmt.Errorf("table %q: %w", h.table.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// examine pins a table to its topic as the connector left it.
func (t *takeover) examine(ctx context.Context, h *heir) error {
	record, topic := &h.table.Table, t.topics[h.table.Topic]
	f, unpinned := &feed{topic: record.Topic}, *record
	var err error
	if f.shape, err = newShape(h.capture, h.table.settings, &unpinned, t.cfg.Format); err == nil {
		err = t.newEncoder(h.table, &unpinned, f)
	}
	if err != nil {
		return err
	}
	found, err := t.readTails(ctx, f)
	if err != nil {
		return err
	}
	h.release, h.releaseTime = found.release, found.releaseTime
	if err := t.inheritKeys(ctx, h, f, found.keys); err != nil {
		return err
	}
	seam, err := t.settleSeam(ctx, h, f, found)
	if err == nil && topic.Exists {
		record.TopicID, record.Partitions, record.KeySchemaID, record.Seam = topic.ID, f.partitions, f.keyID, seam
		record.Generation = found.generation + 1
		h.plan.Partitions, h.plan.KeySchemaID = f.partitions, f.keyID
	}
	return err
}

func (t *takeover) spansOf(topic string) []kafka.Span {
	return slices.DeleteFunc(slices.Clone(t.spans), func(span kafka.Span) bool { return span.Topic != topic })
}

func (t *takeover) newPlan() *TakeoverPlan {
	plan := &TakeoverPlan{Offset: t.offset}
	var newest time.Time
	for _, h := range t.heirs {
		if plan.Topics = append(plan.Topics, h.plan); h.releaseTime.After(newest) {
			plan.Release, newest = h.release, h.releaseTime
		}
	}
	if version := &t.cfg.Format.Debezium.Version; *version == "" {
		*version = plan.Release
	}
	return plan
}

// store writes the first state, once it is sure that every table can be published.
func (t *takeover) store(ctx context.Context, s *session) error {
	requestsID, err := statelog.CreateTopics(ctx, s.client, s.cfg.Name, s.cfg.ReplicationFactor)
	if err != nil {
		return err
	}
	if _, err := s.readState(ctx); !errors.Is(err, statelog.ErrNoState) {
		return t.errHasState(err)
	}
	s.state = offsets.Pipeline{Owner: s.owner, Source: s.identity(), Watermark: t.start, Mark: t.mark, TransactionRecords: t.bounds, Ends: map[string]offsets.Ends{}}
	chosen := make([]choice, len(t.heirs))
	for i, h := range t.heirs {
		s.tables, chosen[i] = append(s.tables, h.table), h.choice
	}
	// This records how the connector left the topics, in case it is started again.
	found, err := s.verifyTopics(ctx, chosen)
	if err != nil {
		return err
	}
	for _, table := range s.tables {
		if cause := found[table]; cause != nil {
			return fmt.Errorf("table %q: %w", table.Name, cause)
		}
	}
	if err := s.bindAll(ctx, chosen); err != nil {
		return err
	}
	for _, table := range s.tables {
		if table.Hold != nil {
			return fmt.Errorf("table %q: %s", table.Name, table.Hold.Reason)
		}
	}
	if err := t.checkBoundKeys(s.side.transactions); err != nil {
		return err
	}
	if err := s.openInbox(ctx, requestsID, nil); err != nil {
		return err
	}
	if err := t.checkStill(ctx, s.client); err != nil {
		return err
	}
	return s.commitState(ctx)
}
