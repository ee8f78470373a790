package connectorconfig

import (
	"fmt"
	"strings"
	"testing"
)

func TestOffsetsAreReadOrRefused(t *testing.T) {
	const (
		commit = `"commit_lsn":"0000002a:00000b58:0003"`
		change = `"change_lsn":"0000002A:00000b58:0002","event_serial_no":2`
	)
	c, err := shopConnector(nil)
	if err != nil {
		t.Fatal(err)
	}
	for offset, want := range map[string]string{
		commit + "," + change + `,"transaction_id":null`:                                 "0000002a:00000b58:0003 0000002a:00000b58:0002 2 start",
		commit + `,"change_lsn":"NULL","transaction_id":"0000002a:00000b58:0001"`:        "0000002a:00000b58:0003  0 0000002a:00000b58:0001",
		commit + `,"snapshot":"INITIAL","snapshot_completed":true`:                       "0000002a:00000b58:0003  0 start",
		commit + `,"snapshot":true,"snapshot_completed":false`:                           "inside a snapshot",
		commit + `,"snapshot":"BLOCKING"`:                                                "inside a snapshot",
		commit + "," + change + `,"incremental_snapshot_collections":"[{\"id\":\"a\"}]"`: "inside a snapshot",
		`"commit_lsn":"NULL"`: "no LSN yet",
		`"commit_lsn":"xyz"`:  "not one of Debezium's",
		`"lsn":5`:             "not one of Debezium's",
	} {
		listed := `{"offsets":[{"partition":{"server":"erp","database":"other"},"offset":{}},{"partition":{"database":"Shop","server":"erp"},"offset":{` + offset + `}}]}`
		for _, content := range []string{"{" + offset + "}", "\uFEFF" + listed} {
			read, err := c.ReadOffsetFile(writeFile(t, content))
			got := fmt.Sprintf("%s %s %d %s", read.Commit, read.ChangeLSN, read.Rows, read.Open)
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, want) {
				t.Errorf("%s: got %q, want %q", content, got, want)
			}
		}
	}
}
