package formats_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/replay"
	"github.com/ctcast/ctcast/schema"
)

// registryRig publishes dbo.a(id, salary, age).
type registryRig struct{ *rig.Replay }

func inRegistryFormats(t *testing.T, test func(registryRig)) {
	t.Parallel()
	for name, settings := range map[string][2]string{
		"avro": {"format", "avro"}, "debezium-avro": {"format", "debezium-avro"}, "flattened": {"flatten", "true"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRegistryRig(t)
			r.Set(settings[0], settings[1])
			test(r)
		})
	}
}

func newRegistryRig(t *testing.T) registryRig {
	r := registryRig{rig.NewReplay(t, rig.ToSQLite)}
	r.Set("partitions", "1")
	r.Create("dbo.a", "id int PRIMARY KEY, salary int, age int")
	r.Exec("INSERT dbo.a VALUES (1, 90000, 30)")
	return r
}

// schemaID takes "key" or "value".
func (r registryRig) schemaID(part string) int {
	return int(r.Offsets().Tables["dbo.a"].Int(part + "_schema_id"))
}

// swapRegistry gives ctcast a registry in which another pipeline has the same ids.
func (r registryRig) swapRegistry() {
	other := harness.New(r.T)
	other.Exec("CREATE TABLE dbo.b (id int PRIMARY KEY, age int, salary int)")
	other.EnableCDC("dbo.b")
	for _, variable := range r.Environ() {
		if name, value, _ := strings.Cut(variable, "="); name == "CTCAST_FORMAT" || name == "CTCAST_FLATTEN" {
			other.Setenv(name, value)
		}
	}
	other.CatchUp()
	r.Set("registry", other.RegistryURL)
}

// registryFront stands before the registry, and may answer for an id with another text.
type registryFront struct {
	url string
	// texts maps an id to the text that takes its schema's place.
	texts sync.Map
	// silent leaves requests unanswered, and counts them in unanswered.
	silent               atomic.Bool
	unanswered, answered atomic.Int64
}

func (r registryRig) front() *registryFront {
	target, err := url.Parse(r.RegistryURL)
	r.Must(err)
	f, proxy := &registryFront{}, httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if f.silent.Load() {
			f.unanswered.Add(1)
			select {
			case <-request.Context().Done():
			case <-r.T.Context().Done():
			}
			return
		}
		defer f.answered.Add(1)
		id, _ := strconv.Atoi(strings.TrimPrefix(request.URL.Path, "/schemas/ids/"))
		if text, found := f.texts.Load(id); found {
			_ = json.NewEncoder(w).Encode(sr.Schema{Schema: text.(string)}) // fails only if the client has left
			return
		}
		proxy.ServeHTTP(w, request)
	}))
	r.T.Cleanup(server.Close)
	f.url = server.URL
	r.Set("registry", f.url)
	return f
}

// altered returns a schema's text with some strings replaced.
func (r registryRig) altered(id int, pairs ...string) string {
	stored, err := r.Registry.SchemaByID(r.T.Context(), id)
	r.Must(err)
	text := strings.NewReplacer(pairs...).Replace(stored.Schema)
	if text == stored.Schema {
		r.T.Fatalf("no %q in %s", pairs, text)
	}
	return text
}

func (r registryRig) withColumnsSwapped(id int) string {
	return r.altered(id, `"salary"`, `"age"`, `"age"`, `"salary"`)
}

// addColumn gives dbo.a a second schema, and leaves a record of the first in its topic.
func (r registryRig) addColumn() {
	r.Exec("ALTER TABLE dbo.a ADD note int")
	r.EnableCDC("dbo.a", "@capture_instance = N'a_v2'")
	r.Exec("INSERT dbo.a VALUES (2, 80000, 40, 7)")
	r.CatchUp()
}

// dropEvidence leaves the table's record as a release without fingerprints stored it.
func (r registryRig) dropEvidence() {
	rewriteRecord(r.T, r.Env, "dbo.a", func(stored []byte) []byte {
		var members map[string]json.RawMessage
		r.Must(json.Unmarshal(stored, &members))
		delete(members, "schemas")
		value, err := json.Marshal(members)
		r.Must(err)
		return value
	})
}

func (r registryRig) deleteSubjects(topic string, ways ...sr.DeleteHow) {
	for _, subject := range []string{topic + "-key", topic + "-value"} {
		for _, how := range ways {
			_, err := r.Registry.DeleteSubject(r.T.Context(), subject, how)
			r.Must(err)
		}
	}
}

const otherSchema = "is not the one with which topic"

func (r registryRig) wantRefused(why string, commands ...string) {
	r.T.Helper()
	for _, command := range commands {
		if result := r.Run(strings.Fields(command)...); result.Code == 0 || !strings.Contains(result.Stdout+result.Stderr, why) {
			r.T.Fatalf("%s: exit %d, want a failure with %q:\n%s%s", command, result.Code, why, result.Stdout, result.Stderr)
		}
	}
}

// wantAllRefuse runs the readers first, as they must not depend on a hold.
func (r registryRig) wantAllRefuse() {
	r.T.Helper()
	r.wantRefused(otherSchema, "replay --until-end", "tail --from earliest --until-end", "audit", "check", "run --until-caught-up", "status")
}

func TestRegistryWithOtherSchemasIsRefusedUntilTheTopicIsMadeAgain(t *testing.T) {
	inRegistryFormats(t, func(r registryRig) {
		r.CatchUp()
		r.swapRegistry()
		r.Exec("INSERT dbo.a VALUES (2, 80000, 40)")
		r.wantAllRefuse()
		r.MustRun("snapshot", "dbo.a")
		r.wantRefused("delete the topic and run `ctcast snapshot dbo.a`", "run --until-caught-up")

		r.DeleteTopic(r.Topic("dbo.a"))
		r.MustRun("snapshot", "dbo.a")
		r.Sync()
		r.WantEqual("a")
		rig.Audit(r.T, r.Env, 0)
	})
}

func TestRegistryIsVerifiedForEveryIDOfATopic(t *testing.T) {
	inRegistryFormats(t, func(r registryRig) {
		front := r.front()
		r.CatchUp()
		first, key := r.schemaID("value"), r.schemaID("key")
		r.addColumn()
		for id, text := range map[int]string{first: r.withColumnsSwapped(first), key: r.altered(key, `"int"`, `{"type":"int","logicalType":"date"}`)} {
			front.texts.Store(id, text)
			r.wantAllRefuse()
			registry, err := schema.NewRegistry(front.url)
			r.Must(err)
			config := replay.Config{Kafka: []kgo.Opt{kgo.SeedBrokers(r.Brokers)}, Registry: registry, Pipeline: r.Name}
			if err := replay.Read(r.T.Context(), config, func(*replay.Batch) error { return nil }); !errors.Is(err, schema.ErrNotFound) {
				r.T.Errorf("the Go package read schema %d with %v", id, err)
			}
			front.texts.Delete(id) // the registry is restored
			r.CatchUp()
		}
		r.ReplayToEnd()
		r.WantEqual("a")
	})
}

func TestRegistryIDThatTheStateDoesNotKnowIsRefused(t *testing.T) {
	inRegistryFormats(t, func(r registryRig) {
		r.CatchUp()
		first := r.schemaID("value")
		r.addColumn()
		fingerprint := regexp.MustCompile(fmt.Sprintf(`,"%d":"[0-9a-f]{24}"`, first))
		rewriteRecord(r.T, r.Env, "dbo.a", func(stored []byte) []byte { return fingerprint.ReplaceAll(stored, nil) })
		r.wantRefused(fmt.Sprintf("does not know the registry's schema %d", first), "replay --until-end", "tail --from earliest --until-end", "audit")
	})
}

func TestRegistryEvidenceIsGainedWithoutALoadAndNeverWrongly(t *testing.T) {
	inRegistryFormats(t, func(r registryRig) {
		front := r.front()
		r.CatchUp()
		first := r.schemaID("value")
		r.addColumn()
		second, records := r.schemaID("value"), len(r.Records(r.Topic("dbo.a")))
		r.dropEvidence()
		r.MustRun("tail", "--from", "earliest", "--until-end")

		for _, text := range []string{r.withColumnsSwapped(second), r.altered(second, r.Name, "another")} {
			front.texts.Store(second, text)
			r.wantAllRefuse()
		}
		front.texts.Delete(second)
		r.CatchUp()
		if now := len(r.Records(r.Topic("dbo.a"))); now != records {
			r.T.Errorf("the topic has %d records, and had %d", now, records)
		}
		front.texts.Store(first, r.withColumnsSwapped(first))
		r.wantAllRefuse()
		front.texts.Delete(first)
		r.Sync()
		r.WantEqual("a")
	})
}

func TestRegistrySubjectsDeletedDuringARunHoldTheirTable(t *testing.T) {
	inRegistryFormats(t, func(r registryRig) {
		r.Create("dbo.other", "id int PRIMARY KEY")
		running := r.Stream()
		r.AwaitCaughtUp()
		r.deleteSubjects(r.Topic("dbo.a"), sr.SoftDelete, sr.HardDelete)
		if reason := r.AwaitHold("dbo.a"); !strings.Contains(reason, "the registry no longer has schema") {
			r.T.Errorf("held as %s", reason)
		}
		r.wantRefused("no longer has schema", "status")
		r.Exec("INSERT dbo.other VALUES (1); INSERT dbo.a VALUES (2, 80000, 40)")
		r.Await("the other table's row", func() bool { return len(r.Records(r.Topic("dbo.other"))) == 1 })

		r.DeleteTopic(r.Topic("dbo.a"))
		r.MustRun("snapshot", "dbo.a")
		r.AwaitTable("dbo.a", "the end of its hold", func(table harness.JSON) bool { return !table.Has("hold") })
		r.AwaitCaughtUp()
		running.Stop()
		r.ReplayToEnd()
		r.WantEqual("a", "other")
	})
}

func TestRegistryIsAskedAboutEveryOneOfManyTables(t *testing.T) {
	r := newRegistryRig(t)
	for i := range 25 {
		r.Create("dbo."+fmt.Sprintf("t%02d", i), "id int PRIMARY KEY")
	}
	r.Stream("--snapshot", "never")
	r.AwaitCaughtUp()
	r.deleteSubjects(r.Topic("dbo.t17"), sr.SoftDelete, sr.HardDelete)
	r.AwaitHold("dbo.t17")
}

func TestRegistryOutagesRespellingsAndSoftDeletesHoldNothing(t *testing.T) {
	inRegistryFormats(t, func(r registryRig) {
		front := r.front()
		r.CatchUp()
		for _, id := range []int{r.schemaID("key"), r.schemaID("value")} {
			var tree map[string]any
			r.Must(json.Unmarshal([]byte(r.altered(id, `"type":"record"`, `"type":"record","doc":"added"`, `"int"`, `"int" `)), &tree))
			tree["name"] = fmt.Sprint(tree["namespace"], ".", tree["name"])
			delete(tree, "namespace")
			respelt, err := json.MarshalIndent(tree, "", "  ")
			r.Must(err)
			front.texts.Store(id, string(respelt))
		}
		running := r.Stream()
		r.AwaitCaughtUp()
		r.deleteSubjects(r.Topic("dbo.a"), sr.SoftDelete)
		asked := front.answered.Load()
		r.Await("further verifications", func() bool { return front.answered.Load() > asked+8 })

		front.silent.Store(true)
		r.Await("a request that gets no answer", func() bool { return front.unanswered.Load() > 0 })
		r.Exec("INSERT dbo.a VALUES (2, 80000, 40)")
		r.Await("the row", func() bool { return len(r.Records(r.Topic("dbo.a"))) == 2 })
		r.MustRun("status")
		if logged := running.Stop().Stderr; strings.Contains(logged, "is held") {
			r.T.Errorf("a table was held:\n%s", logged)
		}
		front.silent.Store(false)
		r.ReplayToEnd()
		r.WantEqual("a")
	})
}

func TestRegistryThatTakesANewSchemaForAnotherHoldsTheTable(t *testing.T) {
	r := newRegistryRig(t)
	front := r.front()
	r.CatchUp()
	front.texts.Store(r.schemaID("value")+1, r.withColumnsSwapped(r.schemaID("value")))
	r.Exec("ALTER TABLE dbo.a ALTER COLUMN age bigint; INSERT dbo.a VALUES (2, 80000, 40)")
	r.wantRefused("which stands for another", "run --until-caught-up")
	front.texts.Clear()
	r.Sync()
	r.WantEqual("a")
}

func TestRegistryIsVerifiedForSideTopics(t *testing.T) {
	t.Parallel()
	for setting, value := range map[string]string{"transaction-metadata": "true", "heartbeat-interval": "50ms"} {
		t.Run(setting, func(t *testing.T) {
			r := newRegistryRig(t)
			r.Set("format", "debezium-avro")
			r.Set(setting, value)
			side := r.Name + ".transaction"
			if setting == "heartbeat-interval" {
				side = "__debezium-heartbeat." + r.Name
			}
			running := r.Stream()
			r.AwaitCaughtUp()
			r.Exec("INSERT dbo.a VALUES (2, 80000, 40)")
			r.Await("a record", func() bool { return len(r.Records(side)) > 0 })
			r.deleteSubjects(side, sr.SoftDelete, sr.HardDelete)
			r.AwaitHold("dbo.a")
			running.Stop()
			r.wantRefused("or else delete topic "+side, "check", "run --until-caught-up")

			r.DeleteTopic(side)
			r.CatchUp()
			r.Exec("INSERT dbo.a VALUES (3, 70000, 50)")
			r.Sync()
			r.WantEqual("a")
			if len(r.Log(side)) == 0 {
				t.Errorf("topic %s has no record", side)
			}
		})
	}
}

func TestTheMainJobOnRealKafkaAndARealRegistry(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"avro", "debezium-avro"} {
		t.Run(format, func(t *testing.T) {
			r := registryRig{rig.NewReplay(t, rig.ToSQLite, harness.RealKafka(), harness.RealRegistry())}
			r.Set("format", format)
			r.Set("manage-capture", "true")
			r.Create("dbo.a", "id int PRIMARY KEY, name nvarchar(20), price decimal(9,2) DEFAULT 1.5, at datetime2(3), size int")
			r.Exec("INSERT dbo.a SELECT value, N'語', value * 1.25, '2026-03-01 09:00:00.123', value FROM GENERATE_SERIES(1, 100)")
			wantChecked := func(code int) {
				t.Helper()
				if found := strings.Join(rig.Check(t, r.Env, code).Lines, "\n"); strings.Contains(found, "could not be tested") {
					t.Errorf("check found:\n%s", found)
				}
			}
			wantChecked(0)
			running := r.Stream()
			r.AwaitCaughtUp()
			r.Exec("UPDATE dbo.a SET name = N'new' WHERE id <= 10; DELETE dbo.a WHERE id > 90; INSERT dbo.a (id) VALUES (200)")
			r.AwaitCaughtUp()
			r.ReplayToEnd()
			r.Exec("ALTER TABLE dbo.a ADD note varchar(9) NULL")
			r.AwaitTable("dbo.a", "the new column", func(table harness.JSON) bool { return table.Has("fields.note") })
			r.Exec("UPDATE dbo.a SET note = 'late' WHERE id = 3")
			r.AwaitCaughtUp()
			running.Stop()

			r.Exec("ALTER TABLE dbo.a ALTER COLUMN size bigint; UPDATE dbo.a SET size = 5000000000 WHERE id = 4")
			wantChecked(0)
			r.dropEvidence()
			r.Sync()
			const query = "SELECT id, name, size, note FROM "
			columns := []string{"id", "name", "size", "note"}
			r.WantLines("a", rig.Lines(r.Query(r.Copy, query+"a"), columns...), rig.Lines(r.Query(r.DB, query+"dbo.a"), columns...)...)
			for _, against := range [][]string{nil, {"--against", r.TargetURL()}} {
				if a := rig.Audit(t, r.Env, 0, against...)["dbo.a"]; a.Status != "equal" || a.Rows != 91 {
					t.Errorf("audit %q: %+v", against, a)
				}
			}
			if known, _ := r.Offsets().Tables["dbo.a"]["schemas"].(map[string]any)["fingerprints"].(map[string]any); len(known) != 4 {
				t.Errorf("the state knows %v, want the key's id and three of values", known)
			}

			r.Exec("ALTER TABLE dbo.a ALTER COLUMN size varchar(20)")
			r.wantRefused("compatibility level", "check", "run --until-caught-up")
		})
	}
}
