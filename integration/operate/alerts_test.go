package operate_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

const (
	alertsFile     = "../../deploy/prometheus/alerts.yaml"
	alertTestsFile = "../../deploy/prometheus/alerts_test.yaml"
	dashboardFile  = "../../deploy/grafana/ctcast.json"
)

func shipped(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// firstGroups returns what the first group of a pattern matches, each time.
func firstGroups(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

type alertRule struct {
	Alert, Expr string
	Annotations struct{ Summary, Runbook string }
}

func shippedAlerts(t *testing.T) []alertRule {
	t.Helper()
	var file struct{ Groups []struct{ Rules []alertRule } }
	if err := yaml.Unmarshal([]byte(shipped(t, alertsFile)), &file); err != nil || len(file.Groups) != 1 {
		t.Fatalf("%d groups of alerts: %v", len(file.Groups), err)
	}
	return file.Groups[0].Rules
}

// promQuery is an expression, and a template that shows its labels.
type promQuery struct{ Expr, LegendFormat string }

func shippedQueries(t *testing.T) (queries []promQuery) {
	t.Helper()
	var dashboard struct {
		Panels     []struct{ Targets []promQuery }
		Templating struct{ List []struct{ Query string } }
	}
	if err := json.Unmarshal([]byte(shipped(t, dashboardFile)), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("%d panels: %v", len(dashboard.Panels), err)
	}
	for _, panel := range dashboard.Panels {
		queries = append(queries, panel.Targets...)
	}
	for _, variable := range dashboard.Templating.List {
		if parts := regexp.MustCompile(`label_values\((.*), (\w+)\)`).FindStringSubmatch(variable.Query); parts != nil {
			queries = append(queries, promQuery{parts[1], "{{" + parts[2] + "}}"})
		}
	}
	for _, rule := range shippedAlerts(t) {
		queries = append(queries, promQuery{rule.Expr, rule.Annotations.Summary})
	}
	return queries
}

func runPromtool(t *testing.T, input string, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), harness.Promtool(t), args...)
	command.Stdin = strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, output)
	}
}

func TestEachAlertHasATestAndAnEntryInTheRunbook(t *testing.T) {
	var names []string
	for _, rule := range shippedAlerts(t) {
		names = append(names, rule.Alert)
		if !strings.HasSuffix(rule.Annotations.Runbook, ".") {
			t.Errorf("%s has %q in place of sentences that say what to do", rule.Alert, rule.Annotations.Runbook)
		}
		if !regexp.MustCompile(`alertname: ` + rule.Alert + `\s+exp_alerts:\s+- `).MatchString(shipped(t, alertTestsFile)) {
			t.Errorf("no test has %s fire", rule.Alert)
		}
	}
	if entries := firstGroups(`(?m)^## (\w+)`, shipped(t, "../../docs/operate/runbook.md")); !slices.Equal(entries, names) {
		t.Errorf("the runbook has %q, and the alerts are %q", entries, names)
	}
}

func TestAlertsPassTheirTestsAndEveryQueryParses(t *testing.T) {
	t.Parallel()
	runPromtool(t, "", "test", "rules", alertTestsFile)
	rules := "groups:\n- name: queries\n  rules:\n"
	for i, query := range shippedQueries(t) {
		rules += fmt.Sprintf("  - {record: q%d, expr: %q}\n", i, strings.ReplaceAll(query.Expr, "$__rate_interval", "5m"))
	}
	path := filepath.Join(t.TempDir(), "queries.yaml")
	if err := os.WriteFile(path, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	runPromtool(t, "", "check", "rules", path)
}

// exposition is the text of /metrics.
type exposition string

// has reports whether a series of a metric has a label, with a value if that is not empty.
func (e exposition) has(metric, label, value string) bool {
	if value != "" {
		value = regexp.QuoteMeta(value) + `"`
	}
	return regexp.MustCompile(`(?m)^` + metric + `\{(.*",)?` + label + `="` + value).MatchString(string(e))
}

// lacks lists what a query names and ctcast does not export.
func (e exposition) lacks(query promQuery) (missing []string) {
	shown := firstGroups(`\{\{ ?(?:\$labels\.)?(\w+) ?\}\}`, query.LegendFormat)
	for _, list := range firstGroups(`\b(?:by|on) \(([^)]*)\)`, query.Expr) {
		shown = append(shown, firstGroups(`(\w+)`, list)...)
	}
	var metrics []string
	for _, selector := range firstGroups(`(ctcast_\w+(?:\{[^}]*\})?)`, query.Expr) {
		metric, matchers, _ := strings.Cut(selector, "{")
		metrics = append(metrics, metric)
		if !strings.Contains(string(e), "# TYPE "+metric+" ") {
			missing = append(missing, metric)
		}
		for _, matcher := range regexp.MustCompile(`(\w+)[=!~]+"([^"]*)"`).FindAllStringSubmatch(matchers, -1) {
			for value := range strings.SplitSeq(strings.TrimPrefix(matcher[2], "$pipeline"), "|") {
				if !e.has(metric, matcher[1], value) {
					missing = append(missing, fmt.Sprintf("%s{%s=%q}", metric, matcher[1], value))
				}
			}
		}
	}
	if len(metrics) == 0 {
		return []string{"any metric"}
	}
	for _, label := range shown {
		// Prometheus adds the instance.
		if label != "instance" && !slices.ContainsFunc(metrics, func(metric string) bool { return e.has(metric, label, "") }) {
			missing = append(missing, label)
		}
	}
	return missing
}

func TestAlertsDashboardAndManualNameWhatARunningCopyExports(t *testing.T) {
	const odd = "dbo.a\"b\\n} 1\n# é"
	r := rig.NewWatch(t)
	r.CreateIDTables("dbo.large", "dbo.dropped", "dbo.paused")
	r.Create(odd, "id int PRIMARY KEY", "@capture_instance = N'odd'")
	r.InsertIDs("dbo.large", 1, 10_000)
	r.Set("snapshot", "initial")
	served := r.EndpointOf(r.Stream("--group", r.Name, "--snapshot-rate", "10", "--chunk-rows", "50"))
	r.DisableCDC("dbo.dropped", "all")
	served.AwaitCondition("held")
	r.Request("pause", "dbo.paused")
	served.AwaitMetric("ctcast_table_state", `state="paused"`, 1)
	served.AwaitMetric("ctcast_table_load_expected_rows", `table="dbo.large"`, 1)
	served.AwaitMetric("ctcast_table_lag_seconds", `table="dbo.a\"b\\n} 1\n# é"`, 0)
	served.AwaitMetric("ctcast_table_state", `state="streaming"`, 1)
	exported := exposition(served.AwaitCode("/metrics", http.StatusOK))
	r.WantText(r.Run("status").Stdout, `dbo.a"b\n} 1\n# é`)

	for _, query := range shippedQueries(t) {
		if missing := exported.lacks(query); len(missing) > 0 {
			t.Errorf("%s needs %q", query.Expr, missing)
		}
	}
	wrong := promQuery{`sum by (tabel) (ctcast_table_state{state="hold"} + ctcast_lag)`, "{{pipelin}}"}
	r.WantLines("the faults of a wrong query", exported.lacks(wrong), `ctcast_table_state{state="hold"}`, "ctcast_lag", "pipelin", "tabel")

	documented := firstGroups("(?m)^\\| `(ctcast_\\w+)", shipped(t, "../../docs/operate/monitoring.md"))
	r.WantLines("the metrics", firstGroups(`# TYPE (ctcast_\w+)`, string(exported)), slices.Sorted(slices.Values(documented))...)
	wantMetricsOfEachRelease(t, exported)
	ours := firstGroups(`(?m)^((?:# \w+ )?ctcast_.*\n)`, string(exported))
	runPromtool(t, strings.Join(ours, ""), "check", "metrics")
}

func TestAStandbyIsLiveAndReadyAndOnlyAnswersReads(t *testing.T) {
	r := rig.NewWatch(t)
	r.CreateIDTables("dbo.orders")
	owner := r.Stream("--group", r.Name, "--log-format", "json")
	standby := r.EndpointOf(r.Start("run", "--group", r.Name))
	standby.AwaitCode("/readyz", http.StatusOK)
	standby.AwaitCode("/healthz", http.StatusOK)
	if _, found := standby.Metric("ctcast_pipeline_condition", ""); found {
		t.Error("the standby reports on a pipeline")
	}
	for request, want := range map[string]int{
		"HEAD /metrics": 200, "HEAD /healthz": 200, "POST /metrics": 405, "PUT /healthz": 405, "DELETE /readyz": 405, "GET /": 200, "GET /pipeline": 404, "GET /debug/pprof/": 404,
	} {
		method, path, _ := strings.Cut(request, " ")
		if code, _ := standby.Fetch(method, path); code != want {
			t.Errorf("%s gets %d, want %d", request, code, want)
		}
	}
	r.Start("run", "--listen", strings.TrimPrefix(standby.URL, "http://")).WantExit(1, "--listen")

	for line := range strings.Lines(owner.Stop().Stderr) {
		if !json.Valid([]byte(line)) {
			t.Errorf("this line of the log is not JSON: %s", line)
		}
	}
	standby.AwaitCondition("idle")
}
