package endpoints

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer"
	"github.com/ctcast/ctcast/source"
)

// collector reads the pipelines when it is scraped. A value that is not known
// has no series, rather than a zero. Users depend on these names and labels.
type collector struct {
	server  *Server
	version string
}

// Describe sends nothing, as the series come and go with pipelines and tables.
func (*collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c *collector) Collect(out chan<- prometheus.Metric) {
	process := series{out: out, descs: map[string]*prometheus.Desc{}}
	pipelines := c.server.current()
	process.with("version", c.version).gauge("build_info", "Always 1.", 1)
	process.gauge("pipelines", "Pipelines that this process has been given.", float64(len(pipelines)))
	if member := c.server.inGroup.Load(); member != nil {
		process.gauge("group_member", "1 if this process is a member of its --group.", flag(*member))
	}
	if listing := c.server.listing.Load(); listing != nil {
		process.gauge("databases_waiting", "Databases that match an entry, but are offline or lack CDC, and so have no pipeline yet.", float64(listing.Waiting))
		process.gauge("listing_faults", "Faults that keep the list of pipelines from being up to date; the log names them.", float64(listing.Faults))
	}
	for name, monitor := range pipelines {
		c.collectPipeline(process.with("pipeline", name), monitor)
	}
}

func (c *collector) collectPipeline(s series, monitor *producer.Monitor) {
	state, err := monitor.State()
	if err != nil {
		s.out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	summary := status.Summarize(state, nil, time.Now())
	counts := monitor.Counts()
	for _, condition := range []offsets.Condition{
		offsets.NotRunning, offsets.Starting, offsets.KafkaRefusing, offsets.SourceUnreachable, offsets.RegistryRefusing,
		offsets.CaptureStalled, offsets.Held, offsets.Flowing, offsets.Idle,
	} {
		s.with("condition", string(condition)).gauge("pipeline_condition", "1 for the pipeline's condition.", flag(condition == summary.Condition))
	}
	for _, capture := range []source.CaptureState{source.CaptureRunning, source.CaptureStalled, source.CaptureUnknown} {
		s.with("state", string(capture)).gauge("capture_state", "1 for the state of the source's capture.", flag(capture == summary.Capture))
	}
	s.gauge("pipeline_stuck", "1 if a step of the loop has lasted longer than --stuck-after.", flag(c.server.whyNotLive(monitor) != ""))
	gaugeIfKnown(s, "capture_lag_seconds", "The most that a commit can have waited to be captured.", summary.CaptureLagSeconds)
	collectCounts(s, counts)

	// The topic tells a dropped table from another that has taken its name.
	for i := range state.Tables {
		t := &state.Tables[i]
		table := s.with("table", t.Name).with("topic", t.Topic)
		records := counts.Records[t.ID()]
		for topic := range t.Outbox.Routes {
			records += counts.Records[t.PartIn(topic).ID()]
		}
		collectTable(table, t, summary.Backlog(t), records)
		if t.Load != nil {
			collectLoad(table, t.Load, state.Report.Estimates[t.Name])
		}
	}
}

func collectCounts(s series, counts producer.Counts) {
	s.counter("published_bytes_total", "Bytes of committed keys, values and headers, before compression.", float64(counts.Bytes))
	s.counter("commits_total", "Kafka transactions committed.", float64(counts.Commits))
	s.counter("commit_seconds_total", "Time taken to write and commit those transactions.", counts.CommitTime.Seconds())
	for system, n := range map[string]int64{"source": counts.SourceFailures, "kafka": counts.KafkaFailures, "registry": counts.RegistryFailures} {
		s.with("system", system).counter("failures_total", "Failures that were tried again.", float64(n))
	}
}

func collectTable(s series, t *offsets.Table, backlog offsets.Backlog, records int64) {
	s.with("state", t.Status()).gauge("table_state", "1, with the table's state as a label.", 1)
	if t.Deselected {
		return
	}
	s.counter("table_records_total", "Records committed, tombstones included.", float64(records))
	s.counter("table_omitted_events_total", "Events published without an oversized value.", float64(t.Omitted))
	s.gauge("table_notes", "Things to do that do not stop the table; ctcast status lists them.", float64(len(t.Notes)))
	gaugeIfKnown(s, "table_lag_seconds", "The most that a change can have waited to be published.", backlog.LagSeconds)
	gaugeIfKnown(s, "table_cleanup_margin_seconds", "Time left before cleanup may overtake the table's position.", backlog.CleanupSeconds)
	gaugeIfKnown(s, "change_table_rows", "Rows in the change table, published or not.", backlog.Rows)
	gaugeIfKnown(s, "change_table_bytes", "Space that the change table takes.", backlog.Bytes)
}

func collectLoad(s series, load *offsets.Load, estimate int64) {
	s.gauge("table_load_rows", "Rows that the load under way has read.", float64(load.Rows))
	if estimate > 0 {
		s.gauge("table_load_expected_rows", "Rows that the load under way is expected to read.", float64(estimate))
	}
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

// series sends metrics that share some labels.
type series struct {
	out           chan<- prometheus.Metric
	descs         map[string]*prometheus.Desc
	names, values []string
}

// with adds a label. The encoder escapes its value, but would refuse invalid UTF-8.
func (s series) with(name, value string) series {
	s.names = append(s.names[:len(s.names):len(s.names)], name)
	s.values = append(s.values[:len(s.values):len(s.values)], strings.ToValidUTF8(value, "\uFFFD"))
	return s
}

func (s series) send(kind prometheus.ValueType, name, help string, value float64) {
	if s.descs[name] == nil {
		s.descs[name] = prometheus.NewDesc("ctcast_"+name, help, s.names, nil)
	}
	metric, err := prometheus.NewConstMetric(s.descs[name], kind, value, s.values...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(s.descs[name], err)
	}
	s.out <- metric
}

func (s series) gauge(name, help string, value float64) {
	s.send(prometheus.GaugeValue, name, help, value)
}

func (s series) counter(name, help string, value float64) {
	s.send(prometheus.CounterValue, name, help, value)
}

func gaugeIfKnown[T int64 | float64](s series, name, help string, value *T) {
	if value != nil {
		s.gauge(name, help, float64(*value))
	}
}
