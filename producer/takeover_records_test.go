package producer

import (
	"context"
	"testing"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kgo"
)

// oneSchema is a registry that has the same schema under every id.
type oneSchema struct {
	Registry
	text string
}

func (r oneSchema) Schema(context.Context, int) (string, error) { return r.text, nil }

func TestAConnectorsEventsAreReadDespiteOddNamesAndDefaults(t *testing.T) {
	const envelope = `{"type":"record","name":"Envelope","namespace":"my-shop.db.dbo.items","fields":[
		{"name":"before","type":["null",{"type":"record","name":"Value","fields":[
			{"name":"price","type":{"type":"bytes","scale":2,"precision":9,"logicalType":"decimal"},"default":"\u0000"}]}],"default":null},
		{"name":"after","type":["null","my-shop.db.dbo.items.Value"],"default":null},
		{"name":"source","type":{"type":"record","name":"Source","namespace":"io.debezium","fields":[
			{"name":"version","type":"string"},{"name":"commit_lsn","type":["null","string"]}]}},
		{"name":"op","type":"string"}]}`
	reader := stampReader{registry: oneSchema{text: envelope}, codecs: map[int]*goavro.Codec{}}
	got, err := reader.read(t.Context(), &kgo.Record{Value: []byte("\x00\x00\x00\x00\x07" + "\x00" + "\x02\x02\x05" + "\x162.7.3.Final" + "\x02\x042a" + "\x02c")})
	if err != nil || got.Op != "c" || got.Source.CommitLSN != "2a" || got.release() != "2.7.3" {
		t.Errorf("got %+v, %v", got, err)
	}
}
