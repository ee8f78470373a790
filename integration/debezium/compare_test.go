package debezium_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/peer/connect"
)

// peerPair is a Debezium connector and a pipeline that are set up alike. They
// share the database, the registry and the names of topics, but not Kafka.
type peerPair struct {
	name string
	// properties and flags are separated by blanks.
	properties, flags string
	tables            []string
	// shared says that all tables but dbo.zz_marks are in one topic.
	shared bool
	// tableSettings is the YAML of the pipeline's table-settings, if it has any.
	tableSettings string
	// legacy makes the connector one of Debezium 1.x.
	legacy bool
	// prepare, if set, ends the pair's set-up.
	prepare func(*peerPair)

	theirs, ours *harness.Env
	// config is the connector's configuration.
	config map[string]string
	// failure is the first error of either side.
	failure error
}

// join prepares the pipeline and the connector's configuration.
func (p *peerPair) join(t *testing.T, theirs *harness.Env) {
	t.Helper()
	ours := harness.New(t, harness.FakeKafka())
	ours.Database, ours.SourceURL, ours.DB, ours.RegistryURL = theirs.Database, theirs.SourceURL, theirs.DB, theirs.RegistryURL
	ours.Set("tables", strings.Join(p.tables, ","))
	ours.Set("partitions", "3")
	if p.tableSettings != "" {
		ours.Set("config", ours.WriteFile("ctcast.yaml", "table-settings: "+p.tableSettings))
	}
	p.theirs, p.ours = theirs, ours
	if _, err := ours.Admin.CreateTopic(t.Context(), 3, 1, nil, ours.Name+".transaction"); err != nil {
		t.Fatal(err)
	}

	config := theirs.Debezium(ours.Name)
	maps.Copy(config, map[string]string{
		"table.include.list":                strings.Join(p.tables, ","),
		"topic.creation.default.partitions": "3",
		"include.schema.changes":            "false",
		"poll.interval.ms":                  "200",
		// Nothing writes during the snapshots, which would otherwise wait for each other's locks.
		"snapshot.isolation.mode": "read_committed",
	})
	for property := range strings.FieldsSeq(p.properties) {
		name, value, _ := strings.Cut(property, "=")
		config[name] = value
	}
	if p.legacy {
		connect.AsLegacy(config)
		ours.Set("debezium-version", connect.LegacyVersion)
	}
	p.config = config
	if p.prepare != nil {
		p.prepare(p)
	}
}

func (p *peerPair) topic(table string) string {
	if p.shared && table != "dbo.zz_marks" {
		return p.ours.Name + ".all"
	}
	if p.legacy {
		return p.ours.Name + "." + strings.ReplaceAll(table, " ", "_")
	}
	return strings.ReplaceAll(p.ours.Topic(table), " ", "_")
}

func (p *peerPair) wantSameTables(t *testing.T) {
	t.Helper()
	for _, table := range p.tables {
		topic, allow := p.topic(table), listedDifferences()
		allowOurs := allow
		if p.legacy {
			allowOurs = func(record string) string { return allow(withRoundedTimes(record)) }
		}
		wantSameHistories(t, table, p.histories(t, p.theirs, topic, allow), p.histories(t, p.ours, topic, allowOurs))
	}
}

// histories returns a topic's records as text, in order, under the partition and
// bytes of their key. Those without a key have neither a partition nor an order.
func (p *peerPair) histories(t *testing.T, env *harness.Env, topic string, allow func(string) string) map[string][]string {
	t.Helper()
	histories := map[string][]string{}
	for _, r := range env.Records(topic) {
		if env == p.theirs && r.Key == nil && r.Value == nil {
			continue // a tombstone without a key, which ctcast leaves out
		}
		key := "no key"
		if r.Key != nil {
			key = fmt.Sprintf("partition %d, key %q", r.Partition, r.Key)
		}
		histories[key] = append(histories[key], allow(p.valueText(t, r.Value)+" "+headerText(r.Headers)))
	}
	slices.Sort(histories["no key"])
	for _, records := range histories {
		// Debezium's snapshot has no ORDER BY, so its rows come in any order under a key that they share.
		loaded := 0
		for loaded < len(records) && strings.Contains(records[loaded], `"op":"r"`) {
			loaded++
		}
		slices.Sort(records[:loaded])
	}
	return histories
}

// valueText turns Avro into its schema's id, the schema and JSON, and leaves JSON as it is.
func (p *peerPair) valueText(t *testing.T, value []byte) string {
	t.Helper()
	if !bytes.HasPrefix(value, []byte{0}) {
		return string(value)
	}
	id := int(binary.BigEndian.Uint32(value[1:]))
	schema, err := p.theirs.Registry.SchemaByID(t.Context(), id)
	if err != nil {
		t.Fatal(err)
	}
	// goavro refuses a decimal that has a default, and plain bytes compare more strictly.
	codec, err := goavro.NewCodec(strings.ReplaceAll(schema.Schema, `,"logicalType":"decimal"`, ""))
	if err != nil {
		t.Fatal(err)
	}
	native, rest, err := codec.NativeFromBinary(value[5:])
	if err != nil || len(rest) > 0 {
		t.Fatalf("decode Avro: %v, with %d bytes left", err, len(rest))
	}
	text, err := json.Marshal(native)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%s %s schema %d", schema.Schema, text, id)
}

func headerText(headers []kgo.RecordHeader) string {
	var texts []string
	for _, h := range headers {
		texts = append(texts, fmt.Sprintf("[%s=%s]", h.Key, h.Value))
	}
	return strings.Join(texts, "")
}

// peerRewrites returns a function that applies pairs of a regular expression and its replacement.
func peerRewrites(pairs ...string) func(string) string {
	var patterns []*regexp.Regexp
	for pair := range slices.Chunk(pairs, 2) {
		patterns = append(patterns, regexp.MustCompile(pair[0]))
	}
	return func(text string) string {
		for i, pattern := range patterns {
			text = pattern.ReplaceAllString(text, pairs[2*i+1])
		}
		return text
	}
}

// wantSameHistories reports the first difference under each of a few keys.
func wantSameHistories(t *testing.T, topic string, theirs, ours map[string][]string) {
	t.Helper()
	keys, ourKeys := slices.Sorted(maps.Keys(theirs)), slices.Sorted(maps.Keys(ours))
	if len(keys) == 0 {
		t.Errorf("%s: Debezium published nothing", topic)
	}
	if !slices.Equal(keys, ourKeys) {
		t.Errorf("%s: the keys differ%s", topic, firstDifference(keys, ourKeys))
		return
	}
	const reported = 3
	differing := slices.DeleteFunc(keys, func(key string) bool { return slices.Equal(theirs[key], ours[key]) })
	for _, key := range differing[:min(reported, len(differing))] {
		t.Errorf("%s: the records differ for ...%s%s", topic, key[max(0, len(key)-40):], firstDifference(theirs[key], ours[key]))
	}
}

func firstDifference(theirs, ours []string) string {
	const context = 130
	a, b, at := strings.Join(theirs, "\n"), strings.Join(ours, "\n"), 0
	for at < min(len(a), len(b)) && a[at] == b[at] {
		at++
	}
	around := func(text string) string { return text[max(0, at-context):min(len(text), at+context)] }
	return fmt.Sprintf(", at number %d\nDebezium (of %d): %s\nctcast   (of %d): %s",
		strings.Count(a[:at], "\n")+1, len(theirs), around(a), len(ours), around(b))
}
