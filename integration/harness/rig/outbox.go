package rig

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
)

// OutboxTable is the table of an Outbox, and OutboxColumns are those that Debezium's manual gives one.
const (
	OutboxTable   = "dbo.outbox"
	OutboxColumns = "id int PRIMARY KEY, aggregatetype varchar(60), aggregateid varchar(60), payload nvarchar(max)"
)

// Outbox is an application that sends seeded messages through its outbox table, and remembers them.
type Outbox struct {
	t      testing.TB
	env    *harness.Env
	random *rand.Rand
	// Prefix starts the name of each route's topic.
	Prefix string
	// KeepsRows has Send neither update nor delete.
	KeepsRows bool

	mutex sync.Mutex
	// sent has the ids of the committed messages in order, by route and key.
	sent  map[outboxKey][]string
	count int
}

type outboxKey struct{ route, key string }

// NewOutbox creates and captures the table.
func NewOutbox(t testing.TB, env *harness.Env, seed uint64) *Outbox {
	t.Helper()
	On(t, env).Create(OutboxTable, OutboxColumns)
	return &Outbox{t: t, env: env, random: rand.New(rand.NewPCG(seed, 2)), Prefix: env.Name + ".event.", sent: map[outboxKey][]string{}}
}

// Settings returns the table's entry for table-settings.
func (o *Outbox) Settings() string { return fmt.Sprintf("{outbox: {topic: '%s{route}'}}", o.Prefix) }

// Send runs one transaction. It may be rolled back, or delete or update its own rows. A new
// route appears every so often, up to ten.
func (o *Outbox) Send(ctx context.Context) error {
	const messagesPerRoute, mostRoutes, keys = 40, 10, 5
	o.mutex.Lock()
	defer o.mutex.Unlock()
	size := 1 + o.random.IntN(4)
	if o.random.IntN(20) == 0 {
		size = 60
	}
	first, to, rows := o.count+1, make([]outboxKey, size), make([]string, size)
	for i := range size {
		o.count++
		to[i] = outboxKey{fmt.Sprint("route", o.random.IntN(min(2+o.count/messagesPerRoute, mostRoutes))), fmt.Sprint("key", o.random.IntN(keys))}
		rows[i] = fmt.Sprintf("(%d, '%s', '%s', N'message %[1]d')", o.count, to[i].route, to[i].key)
	}
	ending := []string{"ROLLBACK", "COMMIT", "UPDATE %s SET payload = 'changed' WHERE id >= %d; COMMIT", "DELETE %s WHERE id >= %d; COMMIT"}[min(o.random.IntN(8), 3)]
	switch changesRows := strings.Contains(ending, "%"); {
	case changesRows && o.KeepsRows:
		ending = "COMMIT"
	case changesRows:
		ending = fmt.Sprintf(ending, OutboxTable, first)
	}
	script := fmt.Sprintf("BEGIN TRANSACTION; INSERT %s (id, aggregatetype, aggregateid, payload) VALUES %s; %s", OutboxTable, strings.Join(rows, ", "), ending)
	if _, err := o.env.DB.ExecContext(ctx, script); err != nil || ending == "ROLLBACK" {
		return err
	}
	for i, key := range to {
		o.sent[key] = append(o.sent[key], fmt.Sprint(first+i))
	}
	return nil
}

// MustSend runs some transactions.
func (o *Outbox) MustSend(transactions int) {
	o.t.Helper()
	for range transactions {
		if err := o.Send(o.t.Context()); err != nil {
			o.t.Fatal(err)
		}
	}
}

// KeepSending sends until stop is called, which ends the test if a transaction failed.
func (o *Outbox) KeepSending(pause time.Duration) (stop func()) {
	stopped, result := make(chan struct{}), make(chan error, 1)
	go func() {
		for {
			select {
			case <-stopped:
				result <- nil
				return
			case <-time.After(pause):
			}
			if err := o.Send(context.WithoutCancel(o.t.Context())); err != nil {
				result <- err
				return
			}
		}
	}()
	stop = sync.OnceFunc(func() {
		close(stopped)
		if err := <-result; err != nil {
			o.t.Fatal(err)
		}
	})
	o.t.Cleanup(stop)
	return stop
}

// Topics returns the topics of the routes that have had a message.
func (o *Outbox) Topics() (topics []string) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for key := range o.sent {
		topics = append(topics, o.Prefix+key.route)
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// Difference says how the topics differ from having each message once, in its key's
// order and in one partition for each key. It returns "" if they do not.
func (o *Outbox) Difference() string {
	o.t.Helper()
	topics := o.Topics()
	o.mutex.Lock()
	defer o.mutex.Unlock()
	got := map[outboxKey][]string{}
	for _, topic := range topics {
		partitions := map[string]int32{}
		for _, record := range o.env.Records(topic) {
			id, key := Header(record, "id"), outboxKey{route: strings.TrimPrefix(topic, o.Prefix)}
			// Every format has the key's and the payload's text in its bytes.
			if _, rest, found := strings.Cut(string(record.Key), "key"); found && rest != "" {
				key.key = "key" + rest[:1]
			}
			if known, seen := partitions[key.key]; seen && known != record.Partition {
				return fmt.Sprintf("%s is in two partitions of %s", key.key, topic)
			}
			if !strings.Contains(string(record.Value), "message "+id) {
				return fmt.Sprintf("message %s has the value %q", id, record.Value)
			}
			partitions[key.key], got[key] = record.Partition, append(got[key], id)
		}
	}
	for _, keys := range []map[outboxKey][]string{o.sent, got} {
		for key := range keys {
			if !slices.Equal(got[key], o.sent[key]) {
				return fmt.Sprintf("%v has the messages\n%s, not\n%s", key, got[key], o.sent[key])
			}
		}
	}
	return ""
}

// Verify wants no Difference, and some messages.
func (o *Outbox) Verify() {
	o.t.Helper()
	if difference := o.Difference(); difference != "" || len(o.Topics()) == 0 {
		o.t.Errorf("the outbox's %d topics are wrong: %s", len(o.Topics()), difference)
	}
	o.t.Logf("the outbox had %d rows, for %d topics", o.count, len(o.Topics()))
}

// Header returns the value of a record's header, or "".
func Header(record *kgo.Record, name string) string {
	for _, header := range record.Headers {
		if header.Key == name {
			return string(header.Value)
		}
	}
	return ""
}
