package tail

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// pipeline writes to kfake what a producer would.
type pipeline struct {
	t        *testing.T
	options  Options
	registry *schema.Registry
	client   *kgo.Client
	out, log transcript
}

type transcript struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (s *transcript) Write(line []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.text.Write(line)
}

func (s *transcript) String() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.text.String()
}

func newPipeline(t *testing.T) *pipeline {
	t.Parallel()
	p := &pipeline{t: t}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	p.must(err)
	t.Cleanup(cluster.Close)
	server := srfake.New()
	t.Cleanup(server.Close)
	registry, err := schema.NewRegistry(server.URL())
	p.must(err)
	p.registry = registry
	p.options = Options{
		Kafka: []kgo.Opt{kgo.SeedBrokers(cluster.ListenAddrs()...)}, Registry: registry, Pipeline: "p",
		Out: &p.out, Logger: slog.New(slog.NewTextHandler(&p.log, nil)),
	}
	p.client, err = kafka.Connect(t.Context(), p.options.Kafka, kgo.TransactionalID("p"))
	p.must(err)
	t.Cleanup(p.client.Close)
	return p
}

func (p *pipeline) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *pipeline) transact(end kgo.TransactionEndTry, records ...*kgo.Record) {
	ctx := p.t.Context()
	for _, record := range records {
		_, err := kafka.Ensure(ctx, p.client, kafka.TopicSpec{Name: record.Topic, Partitions: 1})
		p.must(err)
	}
	p.must(p.client.BeginTransaction())
	p.must(p.client.ProduceSync(ctx, records...).FirstErr())
	p.must(p.client.EndTransaction(ctx, end))
}

// commit also announces the table, whose topic has its name.
func (p *pipeline) commit(table string, records ...*kgo.Record) {
	head, headErr := statelog.PipelineRecord("p", offsets.Pipeline{Owner: "test"})
	entry, entryErr := statelog.TableRecord("p", offsets.Table{Name: "dbo." + table, Topic: table})
	p.must(errors.Join(headErr, entryErr))
	p.transact(kgo.TryCommit, append(records, head, entry)...)
}

// insert is published at the second that is its id.
func (p *pipeline) insert(table string, id int64) *kgo.Record {
	columns := []source.Column{{Name: "id", Kind: source.Int32}}
	encoder, err := codec.NewEncoder(schema.Table{
		Schema: "dbo", Name: table, Topic: table, Columns: columns, Fields: codec.FieldNames(columns, nil),
	})
	p.must(err)
	schemaID, err := p.registry.Register(p.t.Context(), table+"-value", encoder.ValueSchema())
	p.must(err)
	value, err := encoder.AppendValue(nil, schemaID, &codec.Event{Op: source.Create, After: source.Row{number(id)}})
	p.must(err)
	return &kgo.Record{Topic: table, Value: value, Timestamp: time.Unix(id, 0)}
}

func (p *pipeline) untilEnd() error {
	p.options.UntilEnd = true
	return Run(p.t.Context(), p.options)
}

// follow returns a function that stops following, and expects no error.
func (p *pipeline) follow() (stop func()) {
	ctx, cancel := context.WithCancel(p.t.Context())
	done := make(chan error, 1)
	go func() { done <- Run(ctx, p.options) }()
	return func() {
		cancel()
		p.must(<-done)
	}
}

func (p *pipeline) await(in *transcript, text string) {
	p.t.Helper()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(in.String(), text); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("no %q in\n%s%s", text, &p.out, &p.log)
		}
	}
}

func (p *pipeline) want(events ...string) {
	p.t.Helper()
	var got []string
	for line := range strings.Lines(p.out.String()) {
		_, event, _ := strings.Cut(strings.TrimSpace(line), " insert dbo.")
		got = append(got, event)
	}
	if slices.Sort(got); !slices.Equal(got, events) {
		p.t.Errorf("got %q, want %q", got, events)
	}
}

func (p *pipeline) wantError(err error, text string) {
	p.t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		p.t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestOnlyCommittedEventsOfTheChosenTablesArePrinted(t *testing.T) {
	p := newPipeline(t)
	p.commit("orders", p.insert("orders", 1), &kgo.Record{Topic: "orders", Key: []byte("tombstone")})
	p.commit("users", p.insert("users", 2))
	p.commit("order_lines") // held before it had a topic
	p.transact(kgo.TryAbort, p.insert("orders", 3))
	p.options.Earliest, p.options.Tables = true, []string{"dbo.order*", "ORDERS"}
	p.must(p.untilEnd())
	p.want("orders id=1")
}

func TestSinceSkipsEarlierEvents(t *testing.T) {
	p := newPipeline(t)
	p.commit("users", p.insert("users", 1))
	p.commit("orders", p.insert("orders", 1), p.insert("orders", 2), p.insert("orders", 3))
	p.options.Since = time.Unix(2, 0)
	p.must(p.untilEnd())
	p.want("orders id=2", "orders id=3")
}

func TestFollowingStartsNowAndPicksUpNewTablesWhole(t *testing.T) {
	p := newPipeline(t)
	p.commit("orders", p.insert("orders", 1))
	stop := p.follow()
	p.await(&p.log, "following")
	p.commit("orders", p.insert("orders", 2))
	p.await(&p.out, "id=2")
	p.commit("users", p.insert("users", 3))
	p.await(&p.out, "id=3")
	p.commit("orders", p.insert("orders", 4))
	p.await(&p.out, "id=4")
	stop()
	p.want("orders id=2", "orders id=4", "users id=3")
}

func TestFollowingWaitsForThePipelineAndItsTable(t *testing.T) {
	p := newPipeline(t)
	p.options.Tables = []string{"users"}
	stop := p.follow()
	p.await(&p.log, "waiting for the pipeline")
	p.commit("orders", p.insert("orders", 1))
	p.await(&p.log, "waiting for a table")
	p.commit("users", p.insert("users", 2))
	p.await(&p.out, "id=2")
	stop()
	p.want("users id=2")
}

func TestUnknownPipelineOrTableIsAnError(t *testing.T) {
	p := newPipeline(t)
	p.wantError(p.untilEnd(), "has never run")
	p.commit("orders")
	p.options.UntilEnd, p.options.Tables = false, []string{"orders", "odrers"}
	p.wantError(Run(t.Context(), p.options), `no table "odrers"`)
}

func TestForeignRecordIsReportedAndHidesNothing(t *testing.T) {
	p := newPipeline(t)
	p.commit("orders", &kgo.Record{Topic: "orders", Value: []byte("hello")}, p.insert("orders", 1))
	p.options.Earliest = true
	p.wantError(p.untilEnd(), "orders:1")
	p.await(&p.log, "topic=orders partition=0 offset=0")
	p.want("orders id=1")
}

func TestClosedOutputEndsFollowing(t *testing.T) {
	p := newPipeline(t)
	p.commit("orders", p.insert("orders", 1))
	reader, writer := io.Pipe()
	p.must(reader.Close())
	p.options.Earliest, p.options.Out = true, writer
	p.wantError(Run(t.Context(), p.options), "cannot write the output")
}
