package config

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/ctcast/ctcast/producer"
)

const sampleFile = `# A comment
source-password: 007
batch-rows: 500
table-settings:
  dbo.Café:
    key: [handle]
    columns: handle, name
    topic: users
    partitions: 12
    capture-instance: users_v2
  dbo.log: {key: []}
  dbo.plain: {topic: plain}
`

func TestFilesAreReadAsPeopleSaveThem(t *testing.T) {
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(sampleFile)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for name, file := range map[string]string{
		"plain":            sampleFile,
		"BOM":              "\ufeff" + sampleFile,
		"CRLF":             strings.ReplaceAll(sampleFile, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(sampleFile, "\n", "\r"),
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
		"document markers": "---\n" + sampleFile + "---\n",
		"other spellings": strings.NewReplacer("batch-rows", "BATCH_ROWS", "table-settings", "tableSettings",
			"capture-instance", "Capture_Instance").Replace(sampleFile),
	} {
		t.Run(name, func(t *testing.T) {
			s := input{file: file}.mustLoad(t)
			equal(t, s.Source.Password, "007")
			equal(t, s.Pipeline.BatchRows, 500)
			equal(t, s.Pipeline.TableSettings, map[string]producer.TableSettings{
				"dbo.Café":  {Key: []string{"handle"}, Columns: []string{"handle", "name"}, Topic: "users", Partitions: 12, CaptureInstance: "users_v2"},
				"dbo.log":   {Key: []string{}},
				"dbo.plain": {Topic: "plain"},
			})
		})
	}
}

func TestFaultsInTheFileNameTheirLine(t *testing.T) {
	for file, want := range map[string]string{
		"name: a\nbrokres: k:1": `line 2: unknown key "brokres"; the nearest valid one is "brokers"`,
		"password: x":           `the nearest valid one is "source-password"`,
		"table-settings:\n  dbo.a:\n    colums: [a]":  `line 3: unknown key "colums"; the nearest valid one is "columns"`,
		"table-settings:\n  dbo.a:\n    key: ''":      "line 3: key: the value is empty",
		"table-settings:\n  dbo.a: {partitions: six}": "line 2: partitions: expected a whole number",
		"\non-gap: snapshots":                         `line 2: on-gap: expected hold or snapshot, not "snapshots"; the nearest is "snapshot"`,
		"batch-rows: 1\nbatch_rows: 2":                `line 2: "batch_rows" is already set on line 1`,
		"tables:\n# - dbo.a":                          "line 1: tables: there is no value",
		"tables: []":                                  "line 1: tables: the list is empty",
		"tables:\n- a\n- [dbo]":                       "line 3: expected one value",
		"name: a\ntables: *orders":                    "line 2: a value begins with *",
		"name: a\n---\nname: b":                       "line 2: a second YAML document",
		"table-settings:\n\tdbo.a: {}":                "line 2: a tab indents",
		"name: a\nregistry:\u00a0r\nwait: 1s":         "line 2: there is a no-break space",
		"```yaml\nname: a\n```":                       "line 1: ``` is Markdown",
		"name: @a":                                    "line 1: ",
		"name: a\ntables: caf\xe9":                    "line 2: a character cannot be read; save the file as UTF-8",
		"\ufeffname: a\r\ntables: caf\xe9":            "line 2: a character cannot be read",
		"a\x00:\x00 \x00b\x00":                        "line 1: a character cannot be read",
		"\xff\xfea\x00\n\x00\x00\xd8":                 "line 2: a character cannot be read",
		"name: a\nhash-key: ${HASH_KEY_FROM_VAULT}":   "line 2: hash-key: ${...} is not filled in",
		"source: sqlserver://a:${env:PASSWORD}@db":    "line 1: source: ${...} is not filled in",
		"tables:\n- ${TABLE}":                         "line 2: ${...} is not filled in",
		"bootstrap.servers: k:1":                      "unknown key \"bootstrap.servers\"; `ctcast help settings`",
		"connector.class=io.debezium.connector.sqlserver.SqlServerConnector": "`ctcast import-debezium`",
		"name=a":                                "line 1: expected lines of `key: value`",
		"wait: soon":                            "line 1: wait: ",
		"config: other.yaml":                    `unknown key "config"`,
		"#" + strings.Repeat("x", maxFileBytes): "over the limit of 1 MiB",
	} {
		input{file: file}.mustFail(t, want)
	}
}

func TestAnOverriddenValueIsStillChecked(t *testing.T) {
	input{file: "batch-rows: many", args: []string{"--batch-rows=1"}}.mustFail(t, "line 1: batch-rows")
}

func TestAMissingFileIsNamed(t *testing.T) {
	input{args: []string{"--config", "absent.yaml"}}.mustFail(t, "absent.yaml: ")
}

func TestMisquotedPasswordsAreRefusedAndNotRepeated(t *testing.T) {
	for _, file := range []string{
		"source-password: *hunter2", "source-password: !hunter2", "source-password: &hunter2", "source-password: #hunter2",
		"source-password: [hunter2]", "source-password: @hunter2", "source-password:hunter2", "{source-password:hunter2}",
		"source-password: !!hunter2", "brokers: sqlserver://sa:hunter2@db",
	} {
		if message := (input{file: file}).mustFail(t, "ctcast.yaml: "); strings.Contains(message, "hunter2") {
			t.Errorf("%s: %s", file, message)
		}
	}
}

func TestTheComposeFileOfSettingsLoads(t *testing.T) {
	s := input{args: []string{"--config", "../../../deploy/ctcast.yaml"}}.mustLoad(t)
	if err := s.Require("source", "brokers", "registry"); err != nil {
		t.Error(err)
	}
}

func FuzzFilesLoadOrFail(f *testing.F) {
	f.Add([]byte(sampleFile))
	f.Add([]byte("tables: a.[b,c]],d\nkeep-history: 1d2h\ntable-settings: &a {b: *a}"))
	f.Add([]byte(listFile))
	f.Add([]byte("table-settings: {a: &t {key: []}}\npipelines: &l [&p {name: a, table-settings: {a: *t, b: *p}}, *l]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		s := New()
		if s.loadData(data, nil, nil) != nil {
			return
		}
		seen := make(map[string]bool)
		for _, each := range s.Pipelines() {
			p := each.Pipeline
			if min(p.BatchRows, p.BatchBytes, p.Partitions) < 1 || min(p.KeepHistory, p.PollInterval) <= 0 || p.Name == "" || seen[p.Name] {
				t.Errorf("accepted %+v", p)
			}
			seen[p.Name] = true
			equal(t, each.Brokers, s.Brokers)
		}
	})
}
