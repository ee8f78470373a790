package config

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/internal/client/kafka"
)

const tenantsFile = `brokers: k:1
source: sqlserver://db
pipelines:
  - name: shop
  - name: 'eu-{database}'
    databases: [tenant_*, '/t[0-9]+/', Acme.Main]
    exclude-databases: [tenant_template]
    batch-rows: 2
`

func TestAnEntryMatchesWholeNamesInAnyCase(t *testing.T) {
	databases := input{file: tenantsFile}.mustLoad(t).Pipelines()[1].Databases
	for name, want := range map[string]bool{
		"tenant_1": true, "TENANT_a b": true, "t12": true, "acme.main": true,
		"Tenant_Template": false, "tenantX1": false, "old_tenant_1": false, "t12x": false, "x.Acme.Main": false,
	} {
		if databases.Match(name) != want {
			t.Errorf("%q: want %v", name, want)
		}
	}
}

func TestEveryDatabaseHasAValidNameOfItsOwn(t *testing.T) {
	databases := input{file: "pipelines: [{name: 'a-{database}-b', databases: ['*']}]"}.mustLoad(t).Pipelines()[0].Databases
	equal(t, databases.PipelineOf("Acme.eu-1_x"), "a-Acme.eu-1_x-b")
	equal(t, databases.PipelineOf("Café 2"), "a-Caf--c3a920--2-b")
	random, pieces := rand.New(rand.NewPCG(1, 2)), []string{"a", "20", "-", "--", ".", "_", " ", "é", "{database}", "\n"}
	for range 5000 {
		var name strings.Builder
		for range 1 + random.IntN(6) {
			name.WriteString(pieces[random.IntN(len(pieces))])
		}
		pipeline := databases.PipelineOf(name.String())
		if back := databases.DatabaseOf(pipeline); back != name.String() || kafka.CheckTopicName(pipeline) != nil {
			t.Fatalf("%q becomes %q, and that %q", name.String(), pipeline, back)
		}
	}
	if _, err := databases.Settings(strings.Repeat("é", 128)); err == nil || !strings.Contains(err.Error(), "an entry of its own") {
		t.Errorf("a name that is too long: %v", err)
	}
}

func TestANameAloneGivesADatabasesPipeline(t *testing.T) {
	environ := []string{"CTCAST_SOURCE_PASSWORD=of all", "CTCAST_SOURCE_PASSWORD__EU_DATABASE=of the entry", "CTCAST_SOURCE_PASSWORD__EU_T2=own"}
	for database, password := range map[string]string{"t1": "of the entry", "t2": "own"} {
		s := input{file: tenantsFile, environ: environ, args: []string{"--name=eu-" + database}}.mustLoad(t)
		p := s.Pipelines()[0]
		equal(t, []any{p.Pipeline.Name, p.SQLServer.Database, p.Source.Password, p.Pipeline.BatchRows}, []any{"eu-" + database, database, password, 2})
		equal(t, len(s.Misspelt(environ)), 0)
	}
	input{file: tenantsFile, args: []string{"--name=tenant_1"}}.mustFail(t, `the pipeline of a database with that name is "eu-tenant_1"`)
	input{file: tenantsFile, args: []string{"--name=eu-tenant_template"}}.mustFail(t, "`ctcast status` shows their names")
}

func TestFaultsInAnEntryWithDatabases(t *testing.T) {
	const entry = "pipelines:\n- name: '{database}'\n  databases: [a*]\n"
	for file, want := range map[string]string{
		"pipelines:\n- name: a\n  databases: [a*]":               "line 2: each of the databases needs a pipeline of its own",
		"pipelines:\n- name: '{database}'":                       "line 2: the entry does not say which databases",
		"pipelines:\n- name: {database}\n  databases: [a*]":      "in single quotes",
		"pipelines:\n- name: '{databse}'\n  databases: [a*]":     `the nearest valid form is "{database}"`,
		"pipelines:\n- name: '{database}'\n  databases: []":      "line 3: databases: the list is empty",
		"pipelines:\n- name: '{database}'\n  databases: ['/(/']": "line 3: databases:",
		"databases: [a*]":                                                         "line 1: databases: it belongs in an entry",
		entry + "  source: db2://db/x":                                            "only for SQL Server",
		entry + "  table-settings: {t: {topic: orders}}":                          "to the same topic",
		entry + "  table-settings: {t: {origin: '{table}'}}":                      "with the same origin",
		entry + "- name: '{database}'\n  databases: [b*]":                         "line 4: the pipeline on line 2 is already named",
		entry + "  topic-prefix: a\n  table-settings: {t: {topic: '{prefix}.t'}}": "to the same topic",
	} {
		input{file: file}.mustFail(t, want)
	}
	input{file: entry + "  table-settings: {t: {topic: orders, shared-topic: true}}"}.mustLoad(t)
}

func TestSettingsThatWouldMixTheDatabasesAreRefused(t *testing.T) {
	const (
		entry  = "pipelines:\n- name: '{database}'\n  databases: [a*]\n  format: debezium-json\n"
		legacy = "  debezium-version: '1.9'\n  topic-prefix: shop\n"
	)
	for settings, want := range map[string]string{
		"  table-settings: {a: {topic: a, shared-topic: true}, b: {topic: b}}":                      `"b" to the same topic`,
		"  table-settings: {'*': {topic: '{table}'}, a: {shared-topic: true}}":                      `"*" to the same topic`,
		"  table-settings: {'*': {topic: '{table}', shared-topic: true}, b: {shared-topic: false}}": `"b" to the same topic`,
		legacy: `"*" to the same topic`,
		legacy + "  table-settings: {'*': {shared-topic: true}}": `"*" with the same origin`,
		"  transaction-metadata: true\n  topic-prefix: shop":     "its transactions to the same topic",
		"  transaction-metadata: true\n  transaction-topic: all": "its transactions to the same topic",
	} {
		input{file: entry + settings}.mustFail(t, want)
	}
	for _, settings := range []string{
		"  table-settings: {'*': {shared-topic: true}, b: {topic: b}}",
		"  table-settings: {'*': {shared-topic: false}, 'dbo.*': {shared-topic: true}, dbo.b: {topic: b}}",
		"  debezium-version: '1.9'\n  transaction-metadata: true",
		legacy + "  table-settings: {'*': {topic: '{prefix}.{database}.{table}'}, b: {partitions: 2}}",
		legacy + "  table-settings: {'*': {shared-topic: true, origin: '{database}.{table}'}}",
	} {
		input{file: entry + settings}.mustLoad(t)
	}
}

func TestADatabaseIsNotTakenForAnotherEntry(t *testing.T) {
	const file = "pipelines:\n- name: big_shop\n- name: '{database}'\n  databases: ['*']\n"
	const refusal = "and entry big_shop differ only in case or punctuation"
	input{file: file, args: []string{"--name=Big_Shop"}}.mustFail(t, refusal)
	input{file: file, args: []string{"--name=big-shop"}, environ: []string{"CTCAST_SOURCE_PASSWORD__BIG_SHOP=own"}}.mustFail(t, refusal)
	input{file: file, args: []string{"--name=big-shop"}}.mustLoad(t)
	input{file: file, args: []string{"--name=database"}, environ: []string{"CTCAST_SOURCE_PASSWORD__DATABASE=of the entry"}}.mustLoad(t)
}

const reloadedFile = `brokers: k:1
pipelines:
  - name: shop
    batch-rows: 20
  - name: '{database}'
    databases: [tenant_*]
    table-settings:
      dbo.users:
        partitions: 2
        exclude: [tax_id]
`

func TestNoBeginningOfAFileIsTakenForTheWhole(t *testing.T) {
	s := input{file: reloadedFile}.mustLoad(t)
	edited := strings.Replace(reloadedFile, "batch-rows: 20", "batch-rows: 30", 1)
	for _, file := range []string{reloadedFile, edited, strings.ReplaceAll(reloadedFile, "\n", "\r\n")} {
		for end := range len(strings.TrimSpace(file)) {
			if _, err := s.Reload([]byte(file[:end])); err == nil {
				t.Errorf("took %q", file[:end])
			}
		}
	}
	longer := strings.Replace(reloadedFile, "pipelines:\n", "pipelines:\n  - name: new\n", 1)
	if _, err := s.Reload([]byte(strings.TrimSuffix(longer, "        exclude: [tax_id]\n"))); err == nil {
		t.Error("took a file that has gained an entry and lost its last line")
	}
	shorter, _, _ := strings.Cut(reloadedFile, "  - name: '{")
	marked, err := s.Reload([]byte(shorter + "...\n"))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := marked.Reload([]byte(reloadedFile)); err == nil {
		t.Error("took a file that has lost its three dots")
	}
}

func TestOnlyThePipelinesWhoseSettingsChangeGetANewRevision(t *testing.T) {
	s := input{file: reloadedFile, args: []string{"--partitions=7"}}.mustLoad(t)
	for _, c := range []struct {
		old, new string
		want     [2]bool
	}{
		{"pipelines:", "# tenants\npipelines:", [2]bool{}},
		{"[tenant_*]", "[tenant_*, demo]", [2]bool{}},
		{"batch-rows: 20", "batch-rows: 30", [2]bool{true, false}},
		{"[tax_id]", "[tax_id, name]", [2]bool{false, true}},
		{"pipelines:", "keep-history: 1d\npipelines:", [2]bool{true, true}},
	} {
		next, err := s.Reload([]byte(strings.Replace(reloadedFile, c.old, c.new, 1)))
		if err != nil {
			t.Fatalf("%s: %v", c.new, err)
		}
		for i, p := range next.Pipelines() {
			if changed := p.Revision != s.Pipelines()[i].Revision; changed != c.want[i] || p.Pipeline.Partitions != 7 {
				t.Errorf("%s: pipeline %d has changed: %v, and has %d partitions", c.new, i, changed, p.Pipeline.Partitions)
			}
		}
	}
	if _, err := s.Reload([]byte(strings.Replace(reloadedFile, "k:1", "k:2", 1))); err == nil || !strings.Contains(err.Error(), "takes a restart") {
		t.Errorf("other brokers: %v", err)
	}
}
