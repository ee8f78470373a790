package codec_test

import (
	"strings"
	"testing"

	"github.com/ctcast/ctcast/internal/format/codec"
)

const fingerprinted = `{"type":"record","name":"Envelope","namespace":"p.t","fields":[
	{"name":"before","type":["null",{"type":"record","name":"Value","fields":[
		{"name":"a","type":"int","ctcast.sql_type":"int"},{"name":"b","type":"int"},
		{"name":"c","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}},
		{"name":"d","type":{"type":"long","connect.name":"io.debezium.time.Timestamp"},"default":10}]}],"default":null},
	{"name":"after","type":["null","Value"]}]}`

func TestFingerprintsDifferOnlyWithMeaning(t *testing.T) {
	const stored = "910b1383cd86ec628dfbdc41"
	if got := codec.Fingerprint(fingerprinted); got != stored {
		t.Fatalf("the fingerprint is %s, and states have %s", got, stored)
	}
	for _, tc := range []struct {
		same       bool
		old, spelt string
	}{
		{true, `"name":"Envelope","namespace":"p.t"`, `"doc":"x", "name" : "p.t.Envelope"`},
		{true, `"name":"Value"`, `"namespace":"p.t","name":"Value"`},
		{true, `"null","Value"`, `"null","p.t.Value"`},
		{true, `"name":"b","type":"int"`, `"type":{"type":"int"},"name":"\u0062"`},
		{true, `"precision":9,"scale":2`, `"scale":2.0,"precision":9`},
		{true, `"default":10`, `"default":1.0E1`},
		{false, `"p.t"`, `"p.u"`},
		{false, `"scale":2`, `"scale":3`},
		{false, `"precision":9`, `"precision":8`},
		{false, `"logicalType":"decimal",`, ``},
		{false, `time.Timestamp`, `time.MicroTimestamp`},
		{false, `"ctcast.sql_type":"int"`, `"ctcast.sql_type":"smallint"`},
		{false, `"null","Value"`, `"Value","null"`},
		{false, `"name":"b","type":"int"`, `"name":"b","type":"long"`},
		{false, `{"name":"a","type":"int","ctcast.sql_type":"int"},{"name":"b","type":"int"}`, `{"name":"b","type":"int"},{"name":"a","type":"int","ctcast.sql_type":"int"}`},
	} {
		text := strings.Replace(fingerprinted, tc.old, tc.spelt, 1)
		if text == fingerprinted || (codec.Fingerprint(text) == stored) != tc.same {
			t.Errorf("with %s as %s: want the same fingerprint = %t", tc.old, tc.spelt, tc.same)
		}
	}
}

func FuzzFingerprint(f *testing.F) {
	f.Add(fingerprinted)
	f.Add(`{"fields":1,"scale":[],"name":{}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if codec.Fingerprint(text) != codec.Fingerprint(" "+text+"\n") {
			t.Error("spaces change the fingerprint")
		}
	})
}
