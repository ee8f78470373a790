package config

import (
	"strings"
	"testing"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer"
)

func TestMasksSkipsAndSourceTypesAreRead(t *testing.T) {
	const file = `table-settings:
  dbo.users:
    mask: {card: 12, pin: 0}
    truncate: {'note*': 100}
    salted-hash: {columns: [email], algorithm: SHA-256, version: 2}
    skip: [delete, unchanged]
    source-types: {columns: [price], types: [varchar]}
  dbo.staff:
    salted-hash:
      - {columns: [email, phone], algorithm: MD5, version: 1}
      - {columns: [name], algorithm: SHA-512, version: 2, salt-line: 3}
    skip: []
`
	equal(t, input{file: file}.mustLoad(t).Pipeline.TableSettings, map[string]producer.TableSettings{
		"dbo.users": {
			Mask: map[string]int{"card": 12, "pin": 0}, Truncate: map[string]int{"note*": 100},
			SaltedHash:  []producer.SaltedHash{{Columns: []string{"email"}, Algorithm: "SHA-256", Version: 2}},
			Skip:        []offsets.Skip{offsets.SkipDelete, offsets.SkipUnchanged},
			SourceTypes: producer.SourceTypes{Columns: []string{"price"}, Types: []string{"varchar"}},
		},
		"dbo.staff": {
			SaltedHash: []producer.SaltedHash{
				{Columns: []string{"email", "phone"}, Algorithm: "MD5", Version: 1},
				{Columns: []string{"name"}, Algorithm: "SHA-512", Version: 2, SaltLine: 3},
			},
			Skip: []offsets.Skip{},
		},
	})
}

func TestAWrongMaskIsRefusedWithItsLine(t *testing.T) {
	for setting, want := range map[string]string{
		"mask: [card]":             "expected each column with a length",
		"mask: {}":                 "expected each column with a length",
		"mask: {card: }":           "mask: card: ",
		"mask: {card: 1000000}":    "mask: card: ",
		"mask: {card: 1, card: 2}": "is already set",
		"truncate: {note: -1}":     "truncate: note: ",
		"salted-hash: []":          "expected",
		"salted-hash: {columns: [a], algorithm: SHA-256}":            "needs columns, algorithm and version",
		"salted-hash: {columns: [a], algorithm: SHA256, version: 2}": `the nearest is "SHA-256"`,
		"salted-hash: {columns: [a], algorithm: MD5, version: 3}":    "version: ",
		"skip: [deletes]":           `the nearest is "delete"`,
		"source-types: [price]":     "expected columns or types",
		"source-types: {type: [a]}": `the nearest valid one is "types"`,
	} {
		message := input{file: "table-settings:\n  dbo.a:\n    " + setting}.mustFail(t, want)
		if !strings.Contains(message, "line 3") {
			t.Errorf("%s: no line in %s", setting, message)
		}
	}
}

func TestASaltInTheFileIsRefusedAndNotRepeated(t *testing.T) {
	message := input{file: "table-settings: {dbo.a: {salted-hash: {salt: hunter2}}}"}.mustFail(t, "--hash-salt-file")
	if strings.Contains(message, "hunter2") {
		t.Errorf("the salt is in %s", message)
	}
}

func TestAPipelineKeepsTheMasksOfTheTopOfTheFile(t *testing.T) {
	const file = `table-settings:
  '*': {mask: {card: 4}, truncate: {note: 10, title: 50}, salted-hash: {columns: [email], algorithm: MD5, version: 1}}
pipelines:
  - name: shop
    table-settings:
      '*': {truncate: {note: 99, title: 5}, salted-hash: {columns: [phone], algorithm: MD5, version: 2}}
  - name: crm
`
	all := input{file: file}.mustLoad(t).Pipelines()
	email := producer.SaltedHash{Columns: []string{"email"}, Algorithm: "MD5", Version: 1}
	equal(t, all[0].Pipeline.TableSettings["*"], producer.TableSettings{
		Mask: map[string]int{"card": 4}, Truncate: map[string]int{"note": 10, "title": 5},
		SaltedHash: []producer.SaltedHash{{Columns: []string{"phone"}, Algorithm: "MD5", Version: 2}, email},
	})
	equal(t, all[1].Pipeline.TableSettings["*"].Truncate, map[string]int{"note": 10, "title": 50})
}
