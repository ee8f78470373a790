package integration_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

func TestStatusFollowsAPipelineFromBeforeItsStartToAfterItsEnd(t *testing.T) {
	r := newWatchRig(t)
	r.createNumbered("dbo.orders")
	r.wantText(r.awaitStatus("not_running").Text("reason"), "has never run")

	p := r.Stream()
	owner := r.Offsets().Pipeline.Text("owner")
	watching := r.startWithoutSource("status", "--watch")
	watching.AwaitOutput(": idle (last report")
	rows := 0
	r.Await("status to say flowing", func() bool {
		rows++
		r.insertIDs("dbo.orders", rows, rows)
		return r.statusFromKafka().Text("condition") == "flowing"
	})
	r.AwaitEvents("dbo.orders", rows)
	r.awaitStatus("idle", func(s shownStatus) bool { return s.Int("change_table_rows") == int64(rows) })
	watching.Stop()
	r.wantText(r.Run("status").Stdout, "capture running", "dbo.orders  streaming  "+r.MaxLSN(), "2d23h", ", 16 KiB")
	if now := r.Offsets().Pipeline.Text("owner"); now != owner || strings.Contains(p.Stop().Stderr, "WARN") {
		t.Errorf("status disturbed the pipeline:\n%s", p.Stderr())
	}

	r.insertIDs("dbo.orders", 1000, 1000)
	r.Capture()
	r.pass(73 * time.Hour)
	r.Capture()
	shown := r.awaitStatus("not_running")
	if orders := shown.tables["dbo.orders"]; orders.Has("lag_seconds") || !orders.Has("cleanup_seconds") {
		t.Errorf("from Kafka alone, a stopped pipeline's table is %v", orders)
	}
	if orders := r.status().tables["dbo.orders"]; orders.Int("lag_seconds") < 73*3600 || orders.Int("cleanup_seconds") > -3600 {
		t.Errorf("with the source, it is %v", orders)
	}
	r.wantText(r.Run("status").Stdout, "not running", "3d1h", "due")
}

func TestStatusNoticesAKilledPipelineAndTellsWhyOneFailed(t *testing.T) {
	r := newWatchRig(t)
	r.createNumbered("dbo.orders")
	r.Stream().Kill()
	r.wantText(r.awaitStatus("not_running").Text("reason"), "has not reported")

	p := r.Stream()
	r.Exec("EXEC sys.sp_cdc_disable_db")
	p.WantExit(1)
	r.wantText(r.awaitStatus("not_running").Text("reason"), "it failed: change data capture is not enabled")
}

func TestAnOutageOfTheSourceIsToldFromKafkaAndFailsOnlyReadiness(t *testing.T) {
	r := newWatchRig(t)
	r.createNumbered("dbo.orders")
	proxy := r.ProxySource()
	served := r.endpointOf(r.Stream("--source", proxy.URL, "--stuck-after", "1s"))
	served.awaitMetric("ctcast_table_lag_seconds", "", 0)

	proxy.Refuse()
	r.wantText(served.awaitCode("/readyz", http.StatusServiceUnavailable), "source_unreachable")
	first := r.awaitStatus("source_unreachable")
	served.awaitReports(8) // which outlast --stuck-after
	served.awaitCode("/healthz", http.StatusOK)
	shown := r.status("--source", proxy.URL)
	if orders := shown.tables["dbo.orders"]; !shown.Has("source_error") || orders.Has("lag_seconds") || !orders.Has("cleanup_seconds") ||
		shown.Text("reported_at") == first.Text("reported_at") {
		t.Errorf("during the outage, status says %v", shown.JSON)
	}
	if lag, found := served.metric("ctcast_table_lag_seconds", ""); found {
		t.Errorf("the lag is given as %v", lag)
	}
	r.wantText(r.startWithoutSource("status").Wait().Stdout, "source unreachable", "unknown")

	proxy.Heal()
	served.awaitCode("/readyz", http.StatusOK)
	r.awaitStatus("idle")
}

func TestARefusingRegistryIsToldFromAHeldTable(t *testing.T) {
	r := newWatchRig(t)
	r.createNumbered("dbo.orders")
	proxy := r.ProxyRegistry()
	r.Stream("--registry", proxy.URL)
	proxy.Refuse()
	r.createNumbered("dbo.later")
	r.wantText(r.awaitStatus("registry_refusing").Text("reason"), "schema registry")
	proxy.Heal()
	r.awaitStatus("idle")

	r.Exec("ALTER TABLE dbo.later ADD note varchar(9)")
	r.DisableCDC("dbo.orders", "all")
	r.awaitStatus("held", func(s shownStatus) bool { return s.tables["dbo.later"].Has("notes") })
	r.wantText(r.Run("status").Stdout, "dbo.orders is held: ", `columns ["note"] were added but are not captured`, "sp_cdc_enable_table")
}

func TestKafkaRefusingATopicIsReportedUntilItTakesTheRecords(t *testing.T) {
	r := newWatchRig(t)
	r.createNumbered("dbo.orders")
	served := r.endpointOf(r.Stream())
	topics, err := r.Admin.ListTopics(t.Context(), r.Topic("dbo.orders"))
	r.must(err)
	orders := topics[r.Topic("dbo.orders")]
	var mended atomic.Bool
	r.Fake.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.Fake.KeepControl()
		produce := request.(*kmsg.ProduceRequest)
		isOrders := func(sent kmsg.ProduceRequestTopic) bool {
			return sent.Topic == orders.Topic || sent.TopicID == orders.ID
		}
		if mended.Load() || !slices.ContainsFunc(produce.Topics, isOrders) {
			return nil, nil, false
		}
		refusal := refusalOf(produce)
		for _, topic := range refusal.Topics {
			for i := range topic.Partitions {
				topic.Partitions[i].ErrorCode = kerr.UnknownServerError.Code
			}
		}
		return refusal, nil, true
	})
	r.insertIDs("dbo.orders", 1, 3)
	r.Capture()
	r.pass(time.Minute)
	r.wantText(r.awaitStatus("kafka_refusing").Text("reason"), "UNKNOWN_SERVER_ERROR")
	served.awaitMetric("ctcast_table_lag_seconds", "", 60)
	served.awaitMetric("ctcast_failures_total", `system="kafka"`, 1)
	if records, _ := served.metric("ctcast_table_records_total", ""); records != 0 {
		t.Errorf("%v records are counted before any was committed", records)
	}

	mended.Store(true)
	r.awaitStatus("idle")
	r.AwaitEvents("dbo.orders", 3)
	served.awaitMetric("ctcast_table_records_total", "", 3)
	if records, _ := served.metric("ctcast_table_records_total", ""); records != 3 {
		t.Errorf("%v records are counted for three inserts", records)
	}
}

func TestStatusBlamesKafkaForSilenceOnlyIfTooFewReplicasAreInSync(t *testing.T) {
	r := newWatchRig(t)
	r.createNumbered("dbo.orders")
	r.CatchUp()
	r.storeOffsets("report", []byte(`{"version":1,"time":"2020-01-01T00:00:00Z","expires":"2020-01-01T00:01:00Z","condition":"idle"}`))
	ask := kmsg.NewPtrMetadataRequest()
	ask.Topics = []kmsg.MetadataRequestTopic{{Topic: new(r.OffsetsTopic())}}
	degraded, err := ask.RequestWith(t.Context(), r.Kafka)
	r.must(err)
	partition := &degraded.Topics[0].Partitions[0]
	partition.Replicas = append(partition.Replicas, 7, 8)
	r.Fake.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.Fake.KeepControl()
		topics := request.(*kmsg.MetadataRequest).Topics
		if len(topics) != 1 || topics[0].Topic == nil || *topics[0].Topic != r.OffsetsTopic() {
			return nil, nil, false
		}
		reply := *degraded
		reply.Version = request.GetVersion()
		return &reply, nil, true
	})
	for needed, condition := range map[string]string{"1": "not_running", "2": "kafka_refusing"} {
		_, err := r.Admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "min.insync.replicas", Value: &needed}}, r.OffsetsTopic())
		r.must(err)
		if shown := r.statusFromKafka(); shown.Text("condition") != condition || strings.Contains(shown.Text("reason"), "1 of its 3") != (needed == "2") {
			t.Errorf("with %s needed in sync: %v", needed, shown.JSON)
		}
	}
}

func TestStatusShowsTheOtherPipelinesBesideOneWithDamagedState(t *testing.T) {
	r := newWatchRig(t)
	r.createNumbered("dbo.orders")
	r.CatchUp()
	r.storeOffsets("pipeline", []byte("{"))
	r.Set("name", "")
	file := r.WriteFile("ctcast.yaml", "pipelines: [{name: "+r.Name+"}, {name: other}]")
	wantExit(t, r.Run("status", "--config", file), 3, "Pipeline "+r.Name+": not running", "restore that topic", "Pipeline other: ")
}

func TestStatusSaysWhenItCannotReachKafka(t *testing.T) {
	r := newWatchRig(t)
	proxy := r.ProxyKafka()
	proxy.Refuse()
	if shown := r.status("--brokers", proxy.URL); shown.code != 3 || shown.Text("condition") != "kafka_refusing" {
		t.Errorf("exit code %d: %v", shown.code, shown.JSON)
	}
}

func TestAStuckLoopFailsLivenessButALockTimeoutALoadAndAFenceDoNot(t *testing.T) {
	r := newWatchRig(t)
	r.createNumbered("dbo.orders", "dbo.large")
	r.insertIDs("dbo.large", 1, 10_000)
	reader := r.leastRights() // which waits five minutes for a fence
	r.Set("snapshot", "initial")
	served := r.endpointOf(r.Stream("--source", reader, "--source-timeout", "1h", "--stuck-after", "1s", "--snapshot-rate", "20", "--chunk-rows", "1"))
	served.awaitReports(8) // which outlast --stuck-after
	served.awaitCode("/healthz", http.StatusOK)
	r.awaitStatus("flowing", func(s shownStatus) bool { return s.tables["dbo.large"].Int("load.expected_rows") == 10_000 })

	faults := make(chan func() error, 2)
	released := make(chan struct{})
	faults <- func() error { return &sqlsim.Error{Number: 1222, Message: "Lock request time out period exceeded."} }
	faults <- func() error {
		select {
		case <-released:
			return nil
		case <-t.Context().Done():
			return errors.New("the test is over")
		}
	}
	r.Sim.Intercept(func(statement sqlsim.Statement) error {
		if !readsChangePage(statement, "dbo_orders") || len(faults) == 0 {
			return nil
		}
		return (<-faults)()
	})
	r.insertIDs("dbo.orders", 1, 1)
	r.wantText(served.awaitCode("/healthz", http.StatusServiceUnavailable), r.Name, "stuck")
	served.awaitMetric("ctcast_pipeline_stuck", "", 1)
	close(released)
	served.awaitCode("/healthz", http.StatusOK)
	r.Await("the insert", func() bool {
		return strings.Contains(strings.Join(harness.Strings(r.Events("dbo.orders")), "\n"), "c {id=1}")
	})
}
