package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// connectorJSON has no host, so that no test can reach for one.
func connectorJSON(name, more string) string {
	return fmt.Sprintf(`{"name": %q, "config": {"connector.class": "io.debezium.connector.sqlserver.SqlServerConnector", "topic.prefix": "erp",
		"database.names": "shop", "database.user": "${vault:user}", "database.password": "hunter2"%s}}`, name, more)
}

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "connector.json")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantImport(t *testing.T, environ, args []string, wantCode int, wants ...string) (stdout string) {
	t.Helper()
	code, stdout, stderr := ctcast(t, environ, append([]string{"import-debezium"}, args...)...)
	output := stdout + stderr
	if code != wantCode || strings.Contains(output, "hunter2") {
		t.Errorf("%q: exit %d, want %d, and no password:\n%s", args, code, wantCode, output)
	}
	for _, want := range wants {
		if !strings.Contains(output, want) {
			t.Errorf("%q: %q is not in:\n%s", args, want, output)
		}
	}
	return stdout
}

func TestOfflineJudgesEachConnectorAndNamesEveryCause(t *testing.T) {
	const masking = `, "transforms": "m", "transforms.m.type": "com.acme.Mask"`
	plain := saved(t, connectorJSON("a", `, "database.names": "shop,crm", "table.include.list": "dbo\\..*"`))
	different := saved(t, connectorJSON("b", masking))
	hopeless := saved(t, connectorJSON("c\nd", masking+`, "value.converter": "com.acme.Proto", "time.precision.mode": "structured"`))

	wantImport(t, nil, []string{"--offline", plain, different}, exitDone,
		"(a): switches as it is", "a pipeline of its own", "taken to be JsonConverter", "(b): switches with these differences\n  differs: transforms.m: this transform (com.acme.Mask)")
	wantImport(t, nil, []string{"--offline", hopeless, saved(t, "{"), plain}, exitProblem,
		`(c\nd): is blocked`, "blocked: value.converter is com.acme.Proto", "blocked: ctcast has no equivalent of the value of time.precision.mode", "differs: transforms.m",
		"blocked: line 1 is not valid JSON", "As they are: 1; with differences: 0; blocked: 2.")
	wantImport(t, nil, []string{plain, different}, exitUsage, "only --offline takes several")

	wantImport(t, nil, []string{"--offline", plain, "--set", "heartbeat.interval.ms=5", "--set", "topic.heartbeat.name=erp"}, exitProblem, "topic erp has another use")
	wantImport(t, nil, []string{"--offline", plain, "--set", "column.mask.hash.SHA-256.with.salt.hunter2=dbo.a.b"}, exitDone, "switches as it is", "its salt is not written")
	wantImport(t, nil, []string{"--offline", plain, "--set", "column.mask.hash.MD2.with.salt.hunter2=dbo.a.b"}, exitProblem, "is blocked", "MD2")

	var report []assessedConnector
	stdout := wantImport(t, nil, []string{"--offline", "--json", different, "--set", "transforms="}, exitDone)
	if err := json.Unmarshal([]byte(stdout), &report); err != nil || len(report) != 1 || report[0].Verdict != switches {
		t.Errorf("got %v from %s", err, stdout)
	}
}

func TestConnectorsAreReadFromConnectsRESTAPI(t *testing.T) {
	const running, stopped = `{"connector": {"state": "RUNNING"}}`, `{"connector": {"state": "STOPPED"}}`
	answers := map[string]string{
		"/api/connectors/a%20b": connectorJSON("a b", ""), "/api/connectors/a%20b/status": running, "/web/connectors?expand=info&expand=status": "<p>hunter2",
		"/api/connectors?expand=info&expand=status": fmt.Sprintf(`{"a b": {"info": %s, "status": %s}, "c": {"info": %s, "status": %s},
			"sink": {"info": {"config": {"connector.class": "com.acme.Sink"}}}}`, connectorJSON("a b", ""), running, connectorJSON("c", ""), stopped),
	}
	connect := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		switch answer := answers[r.RequestURI]; {
		case user != "ann" || password != "hunter2":
			w.WriteHeader(http.StatusUnauthorized)
		case answer == "" || r.Method != http.MethodGet:
			w.WriteHeader(http.StatusNotFound)
		default:
			_, _ = fmt.Fprint(w, answer) // a failure shows in the command's output
		}
	}))
	defer connect.Close()
	api := strings.Replace(connect.URL, "://", "://ann:hunter2@", 1) + "/api"

	wantImport(t, nil, []string{"--offline", api}, exitDone, "(a b): switches", "(c): switches", "As they are: 2;")
	wantImport(t, []string{"CTCAST_CONNECT_PASSWORD=hunter2"}, []string{"--offline", "--connect-user", "ann", connect.URL + "/api/connectors/a%20b/config"}, exitDone, "As they are: 1;")
	wantImport(t, nil, []string{api + "/connectors/a%20b"}, exitFailed, "still running")
	wantImport(t, nil, []string{api + "/connectors"}, exitUsage, `--connector: "a b", "c"`)
	wantImport(t, nil, []string{api, "--connector", "c"}, exitUsage, "no database.hostname")
	wantImport(t, nil, []string{api + "/connectors/d"}, exitUsage, "no such connector")
	wantImport(t, nil, []string{strings.TrimSuffix(api, "api") + "web"}, exitUsage, "not Kafka Connect's")
	for _, sign := range []string{"/", "?", "#"} {
		// The server's address stands where the user and the start of the password would.
		wantImport(t, nil, []string{"--offline", connect.URL + sign + "hunter2@127.0.0.1"}, exitProblem, "CTCAST_CONNECT_PASSWORD")
	}
	wantImport(t, nil, []string{connect.URL + "/api"}, exitUsage, "HTTP 401", "--connect-user")
}
