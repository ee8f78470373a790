package operate_test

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
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

func TestStatusFollowsAPipelineFromBeforeItsStartToAfterItsEnd(t *testing.T) {
	r := rig.NewWatch(t)
	r.CreateIDTables("dbo.orders")
	r.WantText(r.AwaitStatus("not_running").Text("reason"), "has never run")

	p := r.Stream()
	owner := r.Offsets().Pipeline.Text("owner")
	watching := r.StartWithoutSource("status", "--watch")
	watching.AwaitOutput(": idle (last report")
	rows := 0
	r.Await("status to say flowing", func() bool {
		rows++
		r.InsertIDs("dbo.orders", rows, rows)
		return r.StatusFromKafka().Text("condition") == "flowing"
	})
	r.AwaitEvents("dbo.orders", rows)
	r.AwaitStatus("idle", func(s rig.Status) bool { return s.Int("change_table_rows") == int64(rows) })
	watching.Stop()
	r.WantText(r.Run("status").Stdout, "capture running", "dbo.orders  streaming  "+harness.Shown(r.MaxLSN()), "2d23h", ", 16 KiB")
	if now := r.Offsets().Pipeline.Text("owner"); now != owner || strings.Contains(p.Stop().Stderr, "WARN") {
		t.Errorf("status disturbed the pipeline:\n%s", p.Stderr())
	}

	r.InsertIDs("dbo.orders", 1000, 1000)
	r.Capture()
	r.Clock.Advance(73 * time.Hour)
	r.Capture()
	shown := r.AwaitStatus("not_running")
	if orders := shown.Tables["dbo.orders"]; orders.Has("lag_seconds") || !orders.Has("cleanup_seconds") {
		t.Errorf("from Kafka alone, a stopped pipeline's table is %v", orders)
	}
	if orders := r.Status().Tables["dbo.orders"]; orders.Int("lag_seconds") < 73*3600 || orders.Int("cleanup_seconds") > -3600 {
		t.Errorf("with the source, it is %v", orders)
	}
	r.WantText(r.Run("status").Stdout, "not running", "3d1h", "due")
}

func TestStatusNoticesAKilledPipelineAndTellsWhyOneFailed(t *testing.T) {
	r := rig.NewWatch(t)
	r.CreateIDTables("dbo.orders")
	r.Stream().Kill()
	r.WantText(r.AwaitStatus("not_running").Text("reason"), "has not reported")

	p := r.Stream()
	r.Exec("EXEC sys.sp_cdc_disable_db")
	p.WantExit(1)
	r.WantText(r.AwaitStatus("not_running").Text("reason"), "it failed: change data capture is not enabled")
}

func TestAnOutageOfTheSourceIsToldFromKafkaAndFailsOnlyReadiness(t *testing.T) {
	r := rig.NewWatch(t)
	r.CreateIDTables("dbo.orders")
	proxy := r.ProxySource()
	served := r.EndpointOf(r.Stream("--source", proxy.URL, "--stuck-after", "1s"))
	served.AwaitMetric("ctcast_table_lag_seconds", "", 0)

	proxy.Refuse()
	r.WantText(served.AwaitCode("/readyz", http.StatusServiceUnavailable), "source_unreachable")
	first := r.AwaitStatus("source_unreachable")
	served.AwaitReports(8) // which outlast --stuck-after
	served.AwaitCode("/healthz", http.StatusOK)
	shown := r.Status("--source", proxy.URL)
	if orders := shown.Tables["dbo.orders"]; !shown.Has("source_error") || orders.Has("lag_seconds") || !orders.Has("cleanup_seconds") ||
		shown.Text("reported_at") == first.Text("reported_at") {
		t.Errorf("during the outage, status says %v", shown.JSON)
	}
	if lag, found := served.Metric("ctcast_table_lag_seconds", ""); found {
		t.Errorf("the lag is given as %v", lag)
	}
	r.WantText(r.StartWithoutSource("status").Wait().Stdout, "source unreachable", "unknown")

	proxy.Heal()
	served.AwaitCode("/readyz", http.StatusOK)
	r.AwaitStatus("idle")
}

func TestARefusingRegistryIsToldFromAHeldTable(t *testing.T) {
	r := rig.NewWatch(t)
	r.CreateIDTables("dbo.orders")
	proxy := r.ProxyRegistry()
	r.Stream("--registry", proxy.URL)
	proxy.Refuse()
	r.CreateIDTables("dbo.later")
	r.WantText(r.AwaitStatus("registry_refusing").Text("reason"), "schema registry")
	proxy.Heal()
	r.AwaitStatus("idle")

	r.Exec("ALTER TABLE dbo.later ADD note varchar(9)")
	r.DisableCDC("dbo.orders", "all")
	r.AwaitStatus("held", func(s rig.Status) bool { return s.Tables["dbo.later"].Has("notes") })
	r.WantText(r.Run("status").Stdout, "dbo.orders is held: ", `columns ["note"] were added but are not captured`, "sp_cdc_enable_table")
}

func TestKafkaRefusingATopicIsReportedUntilItTakesTheRecords(t *testing.T) {
	r := rig.NewWatch(t)
	r.CreateIDTables("dbo.orders")
	served := r.EndpointOf(r.Stream())
	topics, err := r.Admin.ListTopics(t.Context(), r.Topic("dbo.orders"))
	r.Must(err)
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
		refusal := rig.RefusalOf(produce)
		for _, topic := range refusal.Topics {
			for i := range topic.Partitions {
				topic.Partitions[i].ErrorCode = kerr.UnknownServerError.Code
			}
		}
		return refusal, nil, true
	})
	r.InsertIDs("dbo.orders", 1, 3)
	r.Capture()
	r.Clock.Advance(time.Minute)
	r.WantText(r.AwaitStatus("kafka_refusing").Text("reason"), "UNKNOWN_SERVER_ERROR")
	served.AwaitMetric("ctcast_table_lag_seconds", "", 60)
	served.AwaitMetric("ctcast_failures_total", `system="kafka"`, 1)
	if records, _ := served.Metric("ctcast_table_records_total", ""); records != 0 {
		t.Errorf("%v records are counted before any was committed", records)
	}

	mended.Store(true)
	r.AwaitStatus("idle")
	r.AwaitEvents("dbo.orders", 3)
	served.AwaitMetric("ctcast_table_records_total", "", 3)
	if records, _ := served.Metric("ctcast_table_records_total", ""); records != 3 {
		t.Errorf("%v records are counted for three inserts", records)
	}
}

func TestStatusBlamesKafkaForSilenceOnlyIfTooFewReplicasAreInSync(t *testing.T) {
	r := rig.NewWatch(t)
	r.CreateIDTables("dbo.orders")
	r.CatchUp()
	r.StoreOffsets("report", []byte(`{"version":1,"time":"2020-01-01T00:00:00Z","expires":"2020-01-01T00:01:00Z","condition":"idle"}`))
	ask := kmsg.NewPtrMetadataRequest()
	ask.Topics = []kmsg.MetadataRequestTopic{{Topic: new(r.OffsetsTopic())}}
	degraded, err := ask.RequestWith(t.Context(), r.Kafka)
	r.Must(err)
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
		r.Must(err)
		if shown := r.StatusFromKafka(); shown.Text("condition") != condition || strings.Contains(shown.Text("reason"), "1 of its 3") != (needed == "2") {
			t.Errorf("with %s needed in sync: %v", needed, shown.JSON)
		}
	}
}

func TestStatusShowsTheOtherPipelinesBesideOneWithDamagedState(t *testing.T) {
	r := rig.NewWatch(t)
	r.CreateIDTables("dbo.orders")
	r.CatchUp()
	r.StoreOffsets("pipeline", []byte("{"))
	r.Set("name", "")
	file := r.WriteFile("ctcast.yaml", "pipelines: [{name: "+r.Name+"}, {name: other}]")
	rig.WantExit(t, r.Run("status", "--config", file), 3, "Pipeline "+r.Name+": not running", "restore that topic", "Pipeline other: ")
}

func TestStatusSaysWhenItCannotReachKafka(t *testing.T) {
	r := rig.NewWatch(t)
	proxy := r.ProxyKafka()
	proxy.Refuse()
	if shown := r.Status("--brokers", proxy.URL); shown.Code != 3 || shown.Text("condition") != "kafka_refusing" {
		t.Errorf("exit code %d: %v", shown.Code, shown.JSON)
	}
}

func TestAStuckLoopFailsLivenessButALockTimeoutALoadAndAFenceDoNot(t *testing.T) {
	r := rig.NewWatch(t)
	r.CreateIDTables("dbo.orders", "dbo.large")
	r.InsertIDs("dbo.large", 1, 10_000)
	reader := r.ReaderURL() // which waits five minutes for a fence
	r.Set("snapshot", "initial")
	served := r.EndpointOf(r.Stream("--source", reader, "--source-timeout", "1h", "--stuck-after", "1s", "--snapshot-rate", "20", "--chunk-rows", "1"))
	served.AwaitReports(8) // which outlast --stuck-after
	served.AwaitCode("/healthz", http.StatusOK)
	r.AwaitStatus("flowing", func(s rig.Status) bool { return s.Tables["dbo.large"].Int("load.expected_rows") == 10_000 })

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
		if !rig.ReadsChangePage(statement, "dbo_orders") || len(faults) == 0 {
			return nil
		}
		return (<-faults)()
	})
	r.InsertIDs("dbo.orders", 1, 1)
	r.WantText(served.AwaitCode("/healthz", http.StatusServiceUnavailable), r.Name, "stuck")
	served.AwaitMetric("ctcast_pipeline_stuck", "", 1)
	close(released)
	served.AwaitCode("/healthz", http.StatusOK)
	r.Await("the insert", func() bool {
		return strings.Contains(strings.Join(harness.Strings(r.Events("dbo.orders")), "\n"), "c {id=1}")
	})
}

func TestTheLagOfABacklogIsKnownBeforeTheFirstStatusInterval(t *testing.T) {
	r := rig.NewWatch(t)
	r.CreateIDTables("dbo.behind", "dbo.idle")
	r.CatchUp("--status-interval", "1h")
	r.Queue("pause", "dbo.behind")
	r.InsertIDs("dbo.behind", 1, 1)
	r.Capture()
	r.Clock.Advance(5 * time.Hour)
	r.Capture()

	const interval = 90 * time.Second
	began := time.Now()
	endpoint := r.EndpointOf(r.Stream("--status-interval", interval.String()))
	endpoint.AwaitMetric("ctcast_table_lag_seconds", "dbo.behind", 5*3600)
	var shown rig.Status
	r.Await("the lag in Kafka", func() bool {
		shown = r.StatusFromKafka()
		return shown.Tables["dbo.behind"].Has("lag_seconds")
	})
	checked, err := time.Parse(time.RFC3339Nano, shown.Text("checked_at"))
	r.Must(err)
	behind, idle := shown.Tables["dbo.behind"], shown.Tables["dbo.idle"]
	if checked.Sub(began) >= interval || behind.Int("lag_seconds")/3600 != 5 || !idle.Has("lag_seconds") || idle.Int("lag_seconds") > 60 {
		t.Errorf("%v after the start, the tables are %v and %v", checked.Sub(began), behind, idle)
	}
}
