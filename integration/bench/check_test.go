package bench_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ctcast/ctcast/integration/harness"
)

// check decodes every committed record and compares the history of each row,
// with ids from 1, to the one wanted. A history has each event's operation and
// quantity, and a dash for a tombstone. Unlike the harness it keeps no events.
func check(ctx context.Context, env *harness.Env, rows int, want func(id int) string) error {
	reader := avroReader{registry: env.Registry, codecs: map[int]*goavro.Codec{}}
	histories := make([]string, rows+1)
	for _, record := range env.Records(env.Topic(table)) {
		id, step, err := reader.step(ctx, record)
		if err != nil {
			return fmt.Errorf("partition %d, offset %d: %w", record.Partition, record.Offset, err)
		}
		if id < 1 || id > rows {
			return fmt.Errorf("row %d was never written", id)
		}
		histories[id] += step
	}
	for id := 1; id <= rows; id++ {
		if histories[id] != want(id) {
			return fmt.Errorf("row %d has the history %q, want %q", id, histories[id], want(id))
		}
	}
	return nil
}

type avroReader struct {
	registry *sr.Client
	codecs   map[int]*goavro.Codec
}

func (r avroReader) step(ctx context.Context, record *kgo.Record) (id int, step string, err error) {
	key, err := r.decode(ctx, record.Key)
	if err != nil {
		return 0, "", err
	}
	id = int(key.Int("id"))
	if record.Value == nil {
		return id, "-", nil
	}
	envelope, err := r.decode(ctx, record.Value)
	if err != nil {
		return 0, "", err
	}
	image := branch(envelope["after"])
	if image == nil {
		image = branch(envelope["before"])
	}
	row, _ := image.(map[string]any)
	return id, fmt.Sprint(envelope["op"], branch(row["quantity"])), nil
}

func (r avroReader) decode(ctx context.Context, framed []byte) (harness.Row, error) {
	id, body, err := new(sr.ConfluentHeader).DecodeID(framed)
	if err != nil {
		return nil, err
	}
	if r.codecs[id] == nil {
		schema, err := r.registry.SchemaByID(ctx, id)
		if err != nil {
			return nil, err
		}
		if r.codecs[id], err = goavro.NewCodec(schema.Schema); err != nil {
			return nil, err
		}
	}
	native, _, err := r.codecs[id].NativeFromBinary(body)
	fields, _ := native.(map[string]any)
	return fields, err
}

// branch unwraps a union, which goavro gives as a map with one entry or as nil.
func branch(union any) any {
	branches, _ := union.(map[string]any)
	for _, value := range branches {
		return value
	}
	return nil
}

func TestCheckNoticesLostRepeatedAndForeignEvents(t *testing.T) {
	const rows = 10
	env := newEnv(t)
	drain(t, env, backlog{rows: rows, rowsPerTransaction: rows})
	wantFinding := func(rows int, text string) {
		t.Helper()
		if err := check(t.Context(), env, rows, historyAfterBacklog); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want %q", err, text)
		}
	}
	wantFinding(rows+1, `row 11 has the history ""`)
	wantFinding(rows-1, "row 10 was never written")
	first := env.Records(env.Topic(table))[0]
	if err := env.Kafka.ProduceSync(t.Context(), &kgo.Record{Topic: first.Topic, Key: first.Key, Value: first.Value}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	wantFinding(rows, "has the history")
}
