package harness_test

import (
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func values(records []*kgo.Record) []string {
	var texts []string
	for _, record := range records {
		texts = append(texts, string(record.Value))
	}
	return texts
}

func TestReadsTellCommittedFromAborted(t *testing.T) {
	for name, kafka := range map[string]harness.Option{"kfake": harness.FakeKafka(), "real": harness.RealKafka()} {
		t.Run(name, func(t *testing.T) {
			env, ctx := harness.New(t, kafka), t.Context()
			if records := env.Records(env.Name); records != nil {
				t.Errorf("a missing topic has the records %v", records)
			}
			_, err := env.Admin.CreateTopic(ctx, 1, 1, nil, env.Name)
			must(t, err)
			proxy, commits := env.ProxyKafka(), make(chan struct{}, 100)
			proxy.OnRequest(func(key kmsg.Key) harness.Fate {
				if key == kmsg.EndTxn {
					if commits <- struct{}{}; len(commits) == 1 {
						return harness.LoseReply
					}
				}
				return harness.Deliver
			})
			client, err := kgo.NewClient(kgo.SeedBrokers(proxy.URL), kgo.TransactionalID("ctcast."+env.Name),
				kgo.DefaultProduceTopic(env.Name), kgo.MetadataMinAge(10*time.Millisecond))
			must(t, err)
			defer client.Close()

			for _, value := range []string{"kept", "aborted"} {
				must(t, client.BeginTransaction())
				must(t, client.ProduceSync(ctx, kgo.StringRecord(value)).FirstErr())
				if !env.TransactionOpen() {
					t.Error("no transaction is open after a write")
				}
				must(t, client.EndTransaction(ctx, value == "kept"))
			}
			if got := values(env.Records(env.Name)); !slices.Equal(got, []string{"kept"}) {
				t.Errorf("committed records are %q", got)
			}
			if got := values(env.UncommittedRecords(env.Name)); !slices.Equal(got, []string{"kept", "aborted"}) {
				t.Errorf("all records are %q", got)
			}
			if len(commits) < 3 || env.TransactionOpen() {
				t.Errorf("the proxy saw %d ends of transactions, want two and a repeat, and none left open", len(commits))
			}
		})
	}
}

// connect returns both ends of a connection through a new proxy.
func connect(t *testing.T) (proxy *harness.Proxy, client, server net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	proxy = harness.NewProxy(t, listener.Addr().String())
	client, err = net.Dial("tcp", proxy.URL)
	must(t, err)
	server, err = listener.Accept()
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(client.Close(), server.Close(), listener.Close())) })
	if !arrives(t, client, server, time.Minute) || !arrives(t, server, client, time.Minute) {
		t.Fatal("a healthy proxy lost data")
	}
	return proxy, client, server
}

func arrives(t *testing.T, from, to net.Conn, within time.Duration) bool {
	t.Helper()
	_, err := from.Write([]byte{1})
	must(t, errors.Join(err, to.SetReadDeadline(time.Now().Add(within))))
	_, err = to.Read(make([]byte, 1))
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		must(t, err)
	}
	return err == nil
}

func wantClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	must(t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
	if data, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) || len(data) > 0 {
		t.Errorf("read %v, %v from a connection that should be closed", data, err)
	}
}

func TestProxyFaults(t *testing.T) {
	const moment = 50 * time.Millisecond
	t.Run("cut", func(t *testing.T) {
		proxy, client, server := connect(t)
		proxy.Cut()
		wantClosed(t, client)
		wantClosed(t, server)
	})
	t.Run("black_hole", func(t *testing.T) {
		proxy, client, server := connect(t)
		proxy.BlackHole()
		if arrives(t, client, server, moment) || arrives(t, server, client, moment) {
			t.Error("data came through")
		}
		proxy.Heal()
		wantClosed(t, client)
	})
	t.Run("drop_replies", func(t *testing.T) {
		proxy, client, server := connect(t)
		proxy.DropReplies()
		if !arrives(t, client, server, time.Minute) || arrives(t, server, client, moment) {
			t.Error("want the request to arrive, and the reply not")
		}
	})
	t.Run("refuse", func(t *testing.T) {
		proxy, _, _ := connect(t)
		proxy.Refuse()
		late, err := net.Dial("tcp", proxy.URL)
		must(t, err)
		wantClosed(t, late)
		must(t, late.Close())
	})
}
